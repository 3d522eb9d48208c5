# A comment that starts with "--" describes the value below it. `make generate` turns these into
# values.schema.json and docs/configuration.md.

# -- Operator replicas. One leads and the others stand by.
replicaCount: 1
# -- Write only while holding the Lease. Needed for more than one replica.
leaderElect: true
controller:
  image:
    # -- The operator's and the console's image, from Dockerfile.operator. Required, but in a published chart.
    repository: ""
    # -- Default: the chart's appVersion, pinned by digest in a published chart.
    tag: ""
    # -- `sha256:...`; wins over the tag.
    digest: ""
    # -- Always, IfNotPresent or Never.
    pullPolicy: IfNotPresent
# -- For that image, as a list of `name: SECRET`.
imagePullSecrets: []
# -- Replaces the chart's name in names and labels.
nameOverride: ""
# -- Replaces the whole stem of names.
fullnameOverride: ""

crds:
  # -- Install and upgrade the CRDs. Turn it off for a second release in one cluster.
  install: true
serviceAccount:
  # -- Create the operator's ServiceAccount.
  create: true
  # -- Mount its token. Without one, give the operator `--kubeconfig`.
  automount: true
  # -- Its annotations.
  annotations: {}
  # -- Default: the release's full name.
  name: ""
rbac:
  # -- Add Koptan's kinds to the `view`, `edit` and `admin` roles. Ignored with watchNamespace.
  userRoles: true

# -- The operator's requests and limits.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {cpu: 500m, memory: 256Mi}
tmpVolume:
  # -- Scratch space for git.
  sizeLimit: 2Gi
# -- Annotations of the operator's Pods.
podAnnotations: {}
# -- Labels of the operator's Pods.
podLabels: {}
# -- For all of the chart's Pods.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
# -- For all of the chart's containers.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# -- For all of the chart's Pods. Builds have buildNodeSelector.
nodeSelector: {}
# -- For all of the chart's Pods. Builds have buildTolerations.
tolerations: []
# -- For all of the chart's Pods.
affinity: {}
# -- For all of the chart's Pods.
priorityClassName: ""
podDisruptionBudget:
  # -- With more than one replica, let a drain take only one at a time.
  enabled: true
healthProbe:
  # -- The port of /healthz and /readyz.
  port: 8081
# -- More flags for the operator; they win over the chart's.
extraArgs: []
# -- More variables for the operator, such as HTTPS_PROXY or SSL_CERT_FILE.
extraEnv: []
# -- More volumes for the operator.
volumes: []
# -- Where the operator mounts them.
volumeMounts: []

buildProfiles:
  # -- Put `Localhost/koptan-build` (AppArmor) or `Localhost/koptan-build.json` (seccomp) on the nodes, once it is chosen.
  install: true
  # -- Where that DaemonSet runs. It must admit `privileged` Pods.
  namespace: kube-system
  # -- The kubelet's `--root-dir`, which holds seccomp profiles.
  kubeletRoot: /var/lib/kubelet

agent:
  # -- The image of SelfServices' agents, from Dockerfile.agent. A published chart has its own.
  image: ""
  keySecret:
    # -- The Secret with the agent key. While it is absent, SelfServices are off.
    name: koptan-agent-key
    # -- The key in that Secret.
    key: key
    # -- Create that Secret with a Job, unless it exists. It outlives the release.
    bootstrap: false

push:
  # -- Receive push webhooks at /push.
  enabled: false
  # -- The receiver's port. Its Service has port 80.
  port: 8082
  secret:
    # -- The Secret that webhooks are signed with. Create it first.
    name: koptan-push
    # -- The key in that Secret.
    key: secret
  ingress:
    # -- Publish the receiver on this host.
    host: ""
    # -- Default: the cluster's.
    className: ""
    # -- The Ingress's annotations.
    annotations: {}
    # -- Serve TLS with this Secret.
    tlsSecret: ""

console:
  # -- Run the web console, as a Deployment of its own.
  enabled: false
  # -- How users sign in: with a Kubernetes `token`, or through an authenticating `proxy`.
  auth: token
  # -- The address that browsers use. Default: that of the Ingress.
  publicURL: ""
  # -- The console's requests and limits.
  resources:
    requests: {cpu: 10m, memory: 96Mi}
    limits: {cpu: 500m, memory: 256Mi}
  proxy:
    secret:
      # -- The Secret with which the proxy proves itself: 32 characters or more.
      name: koptan-console-proxy
      # -- The key in that Secret.
      key: secret
    # -- The header that names the user.
    userHeader: X-Forwarded-User
    # -- The header that names the user's groups.
    groupsHeader: X-Forwarded-Groups
    # -- The only users whom the console may impersonate. Default: all.
    users: []
    # -- The only groups that it may impersonate. Default: all.
    groups: []
  ingress:
    # -- Publish the console on this host.
    host: ""
    # -- Default: the cluster's.
    className: ""
    # -- The Ingress's annotations.
    annotations: {}
    # -- Serve TLS with this Secret.
    tlsSecret: ""

metrics:
  # -- Serve metrics, over HTTPS and to authorised callers only.
  secure: false
  # -- The port of the server and of its Service.
  port: 8443
  # -- A kubernetes.io/tls Secret to serve them with. Default: self-signed.
  certSecret: ""
  # -- ServiceAccounts that may read them, as a list of `name` and `namespace`.
  readers: []
  serviceMonitor:
    # -- Create a ServiceMonitor for the Prometheus Operator.
    enabled: false
    # -- How often it scrapes.
    interval: 30s
    # -- Labels by which Prometheus selects it.
    labels: {}
  podMonitor:
    # -- Create a PodMonitor, which has the Prometheus Operator scrape the proxies of apps.
    enabled: false
    # -- How often it scrapes.
    interval: 30s
    # -- Labels by which Prometheus selects it.
    labels: {}
  rules:
    # -- Create a PrometheusRule with Koptan's alerts.
    enabled: false
    # -- Labels by which Prometheus selects it.
    labels: {}
  dashboard:
    # -- Create a ConfigMap with the Grafana dashboards, of Koptan and of apps.
    enabled: false
    # -- Labels by which Grafana's sidecar finds it.
    labels: {grafana_dashboard: "1"}
certManager:
  # -- Have cert-manager issue the metrics certificate.
  enabled: false

# -- The namespaces that get `capacity` and the Pods' NetworkPolicies. Default: watchNamespace.
tenantNamespaces: []
capacity:
  # -- Create a ResourceQuota and a LimitRange in each tenant namespace.
  enabled: false
  # -- The quota. One build has limits of 2 CPUs and 4Gi.
  hard:
    pods: "50"
    requests.cpu: "8"
    requests.memory: 16Gi
    limits.cpu: "24"
    limits.memory: 48Gi
  # -- The `requests` and `limits` of a container that sets none.
  defaultContainer:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {cpu: 500m, memory: 512Mi}
networkPolicy:
  # -- Create NetworkPolicies for the operator, the console, builds and agents.
  enabled: false
  # -- Peers that may reach the metrics. Default: all.
  metricsFrom: []
  # -- Peers that may reach the push receiver. Default: all.
  pushFrom: []
  # -- Peers that may reach the console. Default: all.
  consoleFrom: []
  # -- Peers that may reach agents; name the API server's addresses. Default: all.
  agentsFrom: []
  # -- Ranges outside the cluster that builds and agents may not reach, DNS aside.
  blockedRanges: [169.254.0.0/16, "fe80::/10", "fd00:ec2::254/128"]

backstage:
  rbac:
    # -- Let an outside UI list and create the kinds, write their Secrets and reach agents.
    create: false
    serviceAccount:
      # -- The UI's ServiceAccount.
      name: backstage
      # -- Its namespace. Default: the release's.
      namespace: ""

# The operator's settings. `make generate` writes all that follows.

# -- For Services that name no registry.
defaultRegistry: docker.io
# -- Registries (host or host:port) with plain HTTP or an untrusted certificate.
insecureRegistries: []
# -- For FROM images: docker.io=mirror.corp/hub,...
registryMirrors: {}
# -- For builds: pypi=URL,npm=URL, and maven, go, cargo, rubygems, nuget, hex, apt.
packageMirrors: {}
# -- The clone step's image.
cloneImage: docker.io/alpine/git:2.47.2
# -- The build step's image.
buildImage: quay.io/buildah/stable:v1.43.0
# -- The deadline of a build that sets none.
buildTimeout: 30m
# -- Keep layers and package caches between builds.
buildCache: true
# -- The claim that each Service gets for them; 0 keeps layers in the registry instead.
buildCacheSize: 10Gi
# -- Where only copied files changed, replace their layer with no build Pod.
fastBuilds: true
# -- Builds at once; 0 is no limit.
maxConcurrentBuilds: 10
# -- The same, for each namespace.
maxBuildsPerNamespace: 5
# -- Nodes for build Pods: label=value,...
buildNodeSelector: {}
# -- Tolerations of build Pods, as a JSON list.
buildTolerations: []
# -- Unconfined or Localhost/<profile>, for nodes whose default stops buildah.
buildSeccompProfile: ''
# -- The same, for AppArmor.
buildApparmorProfile: ''
# -- Give builds CAP_SYS_ADMIN, for nodes that allow no user namespaces.
buildSysAdmin: false
# -- The ephemeral-storage that a build requests; 0 is none.
buildDisk: 4Gi
# -- Log in to ECR, Artifact Registry and ACR as each namespace's ServiceAccount of this name.
registryServiceAccount: ''
# -- The SonarQube step's image.
sonarImage: docker.io/sonarsource/sonar-scanner-cli:11
# -- The CodeQL step's image.
codeqlImage: docker.io/library/python:3.12-slim-bookworm
# -- The CodeQL bundle.
codeqlBundleUrl: https://github.com/github/codeql-action/releases/download/codeql-bundle-v2.27.2/codeql-bundle-linux64.tar.gz
# -- Its checksum. Default: the one published beside it.
codeqlBundleSha256: ''
# -- Pushes a preview's image, copies one for a scanner, and tags one that passed.
skopeoImage: quay.io/skopeo/stable:v1.22.0
# -- Makes SBOMs.
syftImage: docker.io/anchore/syft:v1.44.0
# -- Signs images.
cosignImage: ghcr.io/sigstore/cosign/cosign:v3.0.4
# -- The cosign key (namespace/name) for Services that name none. It stays in that namespace.
signingKeySecret: ''
# -- Also write .sig and .att tags, for verifiers that read no Sigstore bundle.
signingLegacyFormat: false
# -- How often a followed base image is checked.
baseImageInterval: 1h
# -- How often git is asked about a Service.
pollInterval: 1m
# -- How often a failed object is tried again.
retryInterval: 1m
# -- How often a failed delivery is retried.
alertRetryInterval: 30s
# -- CIDR ranges exempt from the address guard on alerts, forges and git hosts.
allowedDestinations: []
# -- PostgreSQL; {version} is its major version.
postgresImage: docker.io/library/postgres:{version}-trixie
# -- The same, with the extension vector.
pgvectorImage: docker.io/pgvector/pgvector:pg{version}-trixie
# -- The same, with postgis and vector; for a new Cluster of CloudNativePG too.
postgisImage: ghcr.io/cloudnative-pg/postgis:{version}-3-standard-trixie
# -- Valkey; {version} is its major version.
valkeyImage: docker.io/valkey/valkey:{version}
# -- The same, for MySQL.
mysqlImage: docker.io/library/mysql:{version}
# -- How old a Service is before its volumes get copies in the cluster.
volumeCopyDelay: 10m
# -- Copies a namespace to its store outside the cluster.
resticImage: docker.io/restic/restic:0.18.1
# -- Lists objects and reads SQLite for those copies.
pythonImage: docker.io/library/python:3.12-slim
# -- PostgreSQL for a new Cluster of CloudNativePG.
cloudnativePgImage: ghcr.io/cloudnative-pg/postgresql:{version}-standard-trixie
# -- Gives each app the host <service>.<namespace>.<domain>.
appsDomain: ''
# -- The port in apps' http:// addresses.
appsHttpPort: 80
# -- The port in their https:// addresses.
appsHttpsPort: 443
# -- The class of apps' Ingresses. Default: the cluster's.
ingressClass: ''
# -- Publish apps on this Gateway (namespace/name), not through Ingresses.
gateway: ''
# -- A cert-manager ClusterIssuer: every Ingress gets TLS.
clusterIssuer: ''
# -- Annotations of every app's Ingress.
ingressAnnotations: {}
# -- The annotations that expose.annotations may set; * stands for any text.
allowedIngressAnnotations: []
# -- A Prometheus that scrapes apps, for their metrics of over 24 hours.
prometheusUrl: ''
# -- The default of pod.restricted.
appRestricted: false
# -- The default of pod.serviceLinks.
appServiceLinks: false
# -- Nodes for apps' Pods: label=value,...
appNodeSelector: {}
# -- The default of pod.tolerations, as a JSON list.
appTolerations: []
# -- Annotations of every app's Pods.
appPodAnnotations: {}
# -- The requests and limits of an app that sets none.
appResources: {}
# -- Give an app that sets no size none, so that its namespace's LimitRange does.
appSizesFromLimitRange: false
# -- Run a proxy beside each published app.
appProxy: true
# -- That proxy's image.
proxyImage: docker.io/library/haproxy:2.6-alpine
# -- Its size. Default: 10m to 500m, and 24Mi to 128Mi.
proxyResources: {}
# -- Serve only these namespaces. Default: all.
watchNamespace: []
# -- Koptan runs nothing in these.
protectedNamespaces:
- kube-system
# -- Serve only namespaces labelled koptan.felukka.org/enabled=true.
requireNamespaceConsent: false
# -- Use Secrets without the credentials label.
allowUnlabeledSecrets: false
# -- Honour koptan.felukka.org/force-adopt.
allowForceAdopt: false
# -- Labels and annotations of a Service that are not copied to its app.
annotationDenyPrefixes:
- kubectl.kubernetes.io/
- meta.helm.sh/
- helm.sh/
- argocd.argoproj.io/
- config.kubernetes.io/
- internal.config.kubernetes.io/
- kustomize.config.k8s.io/
- kustomize.toolkit.fluxcd.io/
- helm.toolkit.fluxcd.io/
- fluxcd.io/
- flux.weave.works/
- weave.works/
# -- Leave user ids to OpenShift, and let it admit builds.
openshift: false
# -- The sweep that catches missed events.
syncPeriod: 5m
# -- Re-check of unsettled objects; 0 is off.
selfHealInterval: 45s
# -- Deletes ownerless children; 0 is off.
orphanAuditInterval: '0'
# -- Accepted; the servers speak only HTTP/1.1, and say so.
enableHttp2: false
# -- Default to console output, at debug level.
zapDevel: false
# -- debug, info, warn, error, panic, or a verbosity.
zapLogLevel: info
# -- json or console.
zapEncoder: json
# -- The level from which stack traces are logged.
zapStacktraceLevel: error
# -- epoch, millis, nano, iso8601, rfc3339 or rfc3339nano.
zapTimeEncoding: rfc3339
