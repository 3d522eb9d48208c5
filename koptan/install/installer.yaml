---
# Source: koptan/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "koptan"
  namespace: "koptan-system"
  labels:
    app.kubernetes.io/name: "koptan"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
automountServiceAccountToken: true
---
# Source: koptan/templates/metrics.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "koptan-metrics-reader"
  labels:
    app.kubernetes.io/name: "koptan-metrics"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: metrics
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Source: koptan/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "koptan-operator-work"
  labels:
    app.kubernetes.io/name: "koptan"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [koptan.felukka.org]
    resources: [services, cis, cds, databases, projects]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [koptan.felukka.org]
    resources: [ciplugins, alerts]
    verbs: [list, watch]
  - apiGroups: [koptan.felukka.org]
    resources: [backupstores]
    verbs: [list, watch, create]
  - apiGroups: [koptan.felukka.org]
    resources: [selfservices]
    verbs: [get, list, watch, patch]
  - apiGroups: [koptan.felukka.org]
    resources: [services/status, cis/status, cds/status, ciplugins/status, alerts/status, selfservices/status, databases/status, projects/status, backupstores/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/log, pods/proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services/proxy]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [get, list, create, patch]
  - apiGroups: [postgresql.cnpg.io]
    resources: [scheduledbackups]
    verbs: [get, list, create, delete]
  - apiGroups: [postgresql.cnpg.io]
    resources: [backups]
    verbs: [list]
  - apiGroups: [barmancloud.cnpg.io]
    resources: [objectstores]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
# Source: koptan/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "koptan-view"
  labels:
    app.kubernetes.io/name: "koptan-users"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: users
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [koptan.felukka.org]
    resources: [services, cis, cds, ciplugins, alerts, selfservices, databases, projects, backupstores]
    verbs: [get, list, watch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [get, list]
---
# Source: koptan/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "koptan-edit"
  labels:
    app.kubernetes.io/name: "koptan-users"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: users
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [koptan.felukka.org]
    resources: [services, cis, cds, ciplugins, alerts, selfservices, databases, projects, backupstores]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Source: koptan/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "koptan-operator-work"
  labels:
    app.kubernetes.io/name: "koptan"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "koptan-operator-work"}
subjects:
  - kind: ServiceAccount
    name: "koptan"
    namespace: "koptan-system"
---
# Source: koptan/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "koptan-operator-election"
  namespace: "koptan-system"
  labels:
    app.kubernetes.io/name: "koptan"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ca42ca73.felukka.org]
    verbs: [get, update]
---
# Source: koptan/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "koptan-operator-election"
  namespace: "koptan-system"
  labels:
    app.kubernetes.io/name: "koptan"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "koptan-operator-election"}
subjects:
  - kind: ServiceAccount
    name: "koptan"
    namespace: "koptan-system"
---
# Source: koptan/templates/operator.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "koptan"
  namespace: "koptan-system"
  labels:
    app.kubernetes.io/name: "koptan"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 1
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: "koptan"
      app.kubernetes.io/instance: "koptan"
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: koptan
        app.kubernetes.io/name: koptan
        app.kubernetes.io/part-of: koptan
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: "koptan"
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "image.invalid/koptan:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          args:
            - --health-probe-bind-address=:8081
            - --leader-elect
          env:
            - name: KOPTAN_AGENT_KEY
              valueFrom:
                secretKeyRef:
                  name: "koptan-agent-key"
                  key: "key"
                  optional: false
          ports:
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              cpu: 500m
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 64Mi
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: "2Gi"}
---
# Source: koptan/templates/bootstrap.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "koptan-bootstrap"
  namespace: "koptan-system"
  labels:
    app.kubernetes.io/name: "koptan-bootstrap"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: bootstrap
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
# Source: koptan/templates/bootstrap.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "koptan-bootstrap"
  namespace: "koptan-system"
  labels:
    app.kubernetes.io/name: "koptan-bootstrap"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: bootstrap
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["koptan-agent-key"]
    verbs: [get]
---
# Source: koptan/templates/bootstrap.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "koptan-bootstrap"
  namespace: "koptan-system"
  labels:
    app.kubernetes.io/name: "koptan-bootstrap"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: bootstrap
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "koptan-bootstrap"}
subjects:
  - kind: ServiceAccount
    name: "koptan-bootstrap"
    namespace: "koptan-system"
---
# Source: koptan/templates/bootstrap.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: "koptan-bootstrap"
  namespace: "koptan-system"
  labels:
    app.kubernetes.io/name: "koptan-bootstrap"
    app.kubernetes.io/instance: "koptan"
    app.kubernetes.io/component: bootstrap
    app.kubernetes.io/part-of: koptan
    app.kubernetes.io/version: "0.3.0"
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "0"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  activeDeadlineSeconds: 300
  backoffLimit: 3
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "koptan-bootstrap"
        app.kubernetes.io/instance: "koptan"
        app.kubernetes.io/component: bootstrap
        app.kubernetes.io/part-of: koptan
        app.kubernetes.io/version: "0.3.0"
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
    spec:
      restartPolicy: Never
      serviceAccountName: "koptan-bootstrap"
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: bootstrap
          image: "image.invalid/koptan:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          args:
            - --bootstrap-agent-key
            - "--agent-key-secret-name=koptan-agent-key"
            - "--agent-key-secret-key=key"
          resources:
            limits:
              cpu: 500m
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 64Mi
