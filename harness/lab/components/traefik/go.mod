// Only for the Gateway API's CRDs. Nothing is built.
module mlconform.invalid/lab/traefik

go 1.26.0

require sigs.k8s.io/gateway-api v1.5.1
