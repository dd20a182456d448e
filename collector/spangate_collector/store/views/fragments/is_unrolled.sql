(start_time < toDateTime(rolled.2) OR start_time >= toDateTime(rolled.3) OR toStartOfHour(start_time) IN (rolled.4))
