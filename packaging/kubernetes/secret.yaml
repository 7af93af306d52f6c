# Whoever holds the token can run commands on the executors, so there is no default, and the pods wait until you set it:
#
#     openssl rand -hex 32 | sed 's/.*/stringData: {token: "&"}/' |
#       kubectl -n sluice patch secret sluice-token --patch-file /dev/stdin
#
# Applying this file again leaves the token as it is.
apiVersion: v1
kind: Secret
metadata:
  name: sluice-token
type: Opaque
