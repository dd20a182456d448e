-- The metric views' parameters, as `facts` takes them.
{since:Int64} * 1000000000 AS since_ns, {until:Int64} * 1000000000 AS until_ns,
if({by:String} != 'user' AND {step:UInt32} % 60 = 0, 'minute', '') AS minute_grain, $chosen
