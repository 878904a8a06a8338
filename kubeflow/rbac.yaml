# What the pipeline's last step needs: kubectl -n NAMESPACE apply -f kubeflow/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trellis-deploy
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [create, patch, get]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trellis-deploy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trellis-deploy
subjects:
  - kind: ServiceAccount
    name: pipeline-runner # CHANGE if your runs use another account
