# All that `reprise --sandbox kube` needs of a cluster. See docs/guides/clusters.md.
apiVersion: v1
kind: Namespace
metadata:
  name: reprise
  labels:
    # A pod's helper takes it off the network with NET_ADMIN, which the baseline level forbids.
    # Whoever may create pods here can therefore create privileged ones: bind the role with that in mind.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reprise
  namespace: reprise
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reprise
  namespace: reprise
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  # A WebSocket is opened with a GET, for which newer clusters also want the right to create.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reprise
  namespace: reprise
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reprise}
subjects:
  - {kind: ServiceAccount, name: reprise, namespace: reprise}
