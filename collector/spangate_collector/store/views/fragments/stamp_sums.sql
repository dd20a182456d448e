service, any(call_site) AS site, release, prompt_stamp, tools_stamp, served_model, index_stamp,
toUnixTimestamp64Nano(min(start_time)) AS earliest, toUnixTimestamp64Nano(max(start_time)) AS latest, count() AS spans
