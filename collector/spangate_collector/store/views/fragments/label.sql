CAST(if({by:String} = 'service', service, if({by:String} = 'agent', agent, if({by:String} = 'model', model,
    if({by:String} = 'variant', variant, if({by:String} = 'release', release, if({by:String} = 'user', user_id,
    if({by:String} = 'call_site', call_site, if({by:String} = 'tool', tool, '')))))))), 'String')
