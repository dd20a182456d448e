if({services:String} = '*', true, has(arrayMap(unhex, splitByChar(',', {services:String})), service)) AS in_services,
if({models:String} = '*', true, has(arrayMap(unhex, splitByChar(',', {models:String})), model)) AS in_models,
if({variants:String} = '*', true, has(arrayMap(unhex, splitByChar(',', {variants:String})), variant)) AS in_variants
