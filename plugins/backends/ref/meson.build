plugins += {'backend-ref': {'sources': files('plugin.cpp')}}
