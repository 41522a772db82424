# Three years of daily sales in three stores: a trend, a season, weekdays and a peak on 24 December.
# regx finds the date and the stores by itself. To forecast the next four weeks:
#   regx cv configs/retail-daily.yaml
#   regx predict outputs/retail-daily/cv/model.json --ahead 28 -o forecast.csv
data:
  builtin: retail-daily
