"""An outcome's tables and sentences as people read them: short, rounded, alike in every medium."""
