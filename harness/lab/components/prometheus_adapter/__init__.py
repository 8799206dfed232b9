"""prometheus-adapter, which gives the HPA controller the custom and the external metrics API."""
