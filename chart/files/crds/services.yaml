# `make generate` writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: services.koptan.felukka.org
  annotations: {helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: 'Delete=false,Prune=false'}
spec:
  group: koptan.felukka.org
  names:
    kind: Service
    listKind: ServiceList
    plural: services
    singular: service
    categories: [koptan]
    shortNames: [ksvc]
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Language, type: string, jsonPath: .status.serviceType}
    - {name: Revision, type: string, jsonPath: .status.latestRevision}
    - {name: CI, type: string, jsonPath: .status.ciRef}
    - {name: CD, type: string, jsonPath: .status.cdRef}
    - {name: LastPush, type: date, jsonPath: .status.lastPushDetected, priority: 1}
    - {name: URL, type: string, jsonPath: .status.url, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: A git repository that Koptan builds and runs.
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            properties:
              command: {description: 'The web process. Default: the image''s own command.', maxLength: 4096,
                type: string}
              ports:
                description: Further ports of the web process, which only the cluster can reach.
                items:
                  properties:
                    name:
                      description: The port's name.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - {message: 'must hold only lower-case letters, digits and ''-'', with no ''-''
                          at an end', rule: 'self.matches(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")'}
                    port: {description: 'The number, both in the Pod and at the app''s address in the
                        cluster.', maximum: 65535, minimum: 1, type: integer}
                    protocol:
                      default: tcp
                      description: h2c is gRPC, or HTTP/2 with no TLS.
                      enum: [tcp, http, h2c]
                      type: string
                  required: [name, port]
                  type: object
                  x-kubernetes-validations:
                  - {message: 80 and the name http lead to `port` already, rule: self.port != 80 && self.name
                      != 'http'}
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys: [port]
                x-kubernetes-list-type: map
              processes:
                description: Workers that run beside it.
                items:
                  properties:
                    name:
                      description: Its name, as in the Procfile.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - {message: 'must hold only lower-case letters, digits and ''-'', with no ''-''
                          at an end', rule: 'self.matches(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")'}
                      - {message: 'web, release, run and cron-* are taken: set the web process with command
                          and replicas', rule: '!(self in [''web'', ''release'', ''run'']) && !self.startsWith(''cron-'')'}
                    command: {description: 'What it runs. Default: the Procfile''s line, at each commit.',
                      maxLength: 4096, type: string}
                    replicas: {default: 1, description: How many Pods run it., maximum: 2147483647, minimum: 0,
                      type: integer}
                    graceSeconds: {default: 30, description: How long it has to end after SIGTERM., maximum: 86400,
                      minimum: 0, type: integer}
                    resources:
                      properties:
                        requests:
                          properties:
                            cpu: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                              x-kubernetes-int-or-string: true, description: 'Cores, such as 500m.'}
                            memory: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                              x-kubernetes-int-or-string: true, description: 'Bytes, such as 512Mi.'}
                          type: object
                          description: What each Pod reserves.
                        limits:
                          properties:
                            cpu: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                              x-kubernetes-int-or-string: true, description: 'Cores, such as 500m.'}
                            memory: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                              x-kubernetes-int-or-string: true, description: 'Bytes, such as 512Mi.'}
                          type: object
                          description: The most that each Pod uses.
                      type: object
                      description: 'Its size. Default: the app''s.'
                  required: [name]
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys: [name]
                x-kubernetes-list-type: map
              release:
                properties:
                  command: {description: 'What it runs. Default: the Procfile''s release line.', maxLength: 4096,
                    type: string}
                  timeout:
                    default: 30m
                    description: How long it may take.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a duration such as 45s, 5m or 7d', rule: 'self.matches(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$")'}
                  rehearse: {description: 'Run it on a copy of the data first, and try the serving release
                      on the result.', type: boolean}
                  rehearseWith:
                    description: Variables and secret volumes that a rehearsal gets as they are.
                    items: {maxLength: 253, minLength: 1, type: string}
                    maxItems: 64
                    type: array
                  resources:
                    properties:
                      requests:
                        properties:
                          cpu: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true, description: 'Cores, such as 500m.'}
                          memory: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true, description: 'Bytes, such as 512Mi.'}
                        type: object
                        description: What each Pod reserves.
                      limits:
                        properties:
                          cpu: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true, description: 'Cores, such as 500m.'}
                          memory: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true, description: 'Bytes, such as 512Mi.'}
                        type: object
                        description: The most that each Pod uses.
                    type: object
                    description: 'Its size. Default: the app''s.'
                type: object
                x-kubernetes-map-type: atomic
                description: Runs once before each release, to migrate.
              cron:
                description: Commands that run on a schedule.
                items:
                  properties:
                    name:
                      description: The entry's name.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - {message: 'must hold only lower-case letters, digits and ''-'', with no ''-''
                          at an end', rule: 'self.matches(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")'}
                    schedule:
                      description: When it runs, such as '0 3 * * *'.
                      maxLength: 100
                      type: string
                      x-kubernetes-validations:
                      - {message: 'must be five fields, such as ''0 3 * * *'': minute (0-59), hour (0-23),
                          day (1-31), month (1-12) and weekday (0-6, from Sunday); or @hourly, @daily,
                          @weekly or @monthly', rule: 'self.matches(r"^(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/0*[1-9][0-9]?)?(,([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/0*[1-9][0-9]?)?)*
                          +([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/0*[1-9][0-9]?)?(,([*?]|([01]?[0-9]|2[0-3])(-([01]?[0-9]|2[0-3]))?)(/0*[1-9][0-9]?)?)*
                          +([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/0*[1-9][0-9]?)?(,([*?]|(0?[1-9]|[12][0-9]|3[01])(-(0?[1-9]|[12][0-9]|3[01]))?)(/0*[1-9][0-9]?)?)*
                          +([*?]|(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(-(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)))?)(/0*[1-9][0-9]?)?(,([*?]|(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(-(0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)))?)(/0*[1-9][0-9]?)?)*
                          +([*?]|([0-6]|(?i:sun|mon|tue|wed|thu|fri|sat))(-([0-6]|(?i:sun|mon|tue|wed|thu|fri|sat)))?)(/0*[1-9][0-9]?)?(,([*?]|([0-6]|(?i:sun|mon|tue|wed|thu|fri|sat))(-([0-6]|(?i:sun|mon|tue|wed|thu|fri|sat)))?)(/0*[1-9][0-9]?)?)*)$")'}
                    timeZone:
                      default: UTC
                      description: The zone that the schedule is read in.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - {message: must be a time zone such as Europe/Berlin or UTC, rule: 'self.matches(''^[A-Za-z]'')
                          && self != ''Local'' && timestamp(0).getHours(self) >= 0'}
                    command: {description: What it runs., maxLength: 4096, minLength: 1, type: string}
                    timeout:
                      default: 1h
                      description: A run that takes longer is stopped, and has failed.
                      maxLength: 20
                      type: string
                      x-kubernetes-validations:
                      - {message: 'must be a duration such as 45s, 5m or 7d', rule: 'self.matches(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$")'}
                    resources:
                      properties:
                        requests:
                          properties:
                            cpu: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                              x-kubernetes-int-or-string: true, description: 'Cores, such as 500m.'}
                            memory: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                              x-kubernetes-int-or-string: true, description: 'Bytes, such as 512Mi.'}
                          type: object
                          description: What each Pod reserves.
                        limits:
                          properties:
                            cpu: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                              x-kubernetes-int-or-string: true, description: 'Cores, such as 500m.'}
                            memory: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                              x-kubernetes-int-or-string: true, description: 'Bytes, such as 512Mi.'}
                          type: object
                          description: The most that each Pod uses.
                      type: object
                      description: 'Its size. Default: the app''s.'
                  required: [name, schedule, command]
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys: [name]
                x-kubernetes-list-type: map
              envFrom:
                description: Labelled Secrets and ConfigMaps whose keys all become variables.
                items:
                  properties:
                    prefix: {type: string, description: Put before each variable's name.}
                    secretRef:
                      properties:
                        name: {description: The object's name., maxLength: 253, minLength: 1, type: string}
                        optional: {type: boolean, description: Whether it may be absent.}
                      required: [name]
                      type: object
                      description: A labelled Secret.
                    configMapRef:
                      properties:
                        name: {description: The object's name., maxLength: 253, minLength: 1, type: string}
                        optional: {type: boolean, description: Whether it may be absent.}
                      required: [name]
                      type: object
                      description: A ConfigMap.
                  type: object
                maxItems: 32
                type: array
              databases:
                description: Databases that the app uses.
                items:
                  properties:
                    name: {description: A Database in the same namespace., maxLength: 253, minLength: 1,
                      type: string}
                    variable:
                      maxLength: 200
                      type: string
                      x-kubernetes-validations:
                      - {message: 'must hold only letters, digits and _', rule: 'self.matches(r"^[A-Za-z_][A-Za-z0-9_]*$")'}
                      description: 'Gets the address. Default: DATABASE_URL, or REDIS_URL for Valkey.'
                    format:
                      default: url
                      description: The form of the address.
                      enum: [url, jdbc, dotnet, postgres, asyncpg, psycopg, psycopg2, pg8000, go, mysql2,
                        trilogy, pymysql]
                      type: string
                    variables:
                      additionalProperties:
                        enum: [uri, host, port, username, password, database]
                        type: string
                      description: 'Further variables that each get one part, such as PGHOST: host.'
                      maxProperties: 16
                      type: object
                  required: [name]
                  type: object
                maxItems: 16
                type: array
              volumes:
                description: Files that last.
                items:
                  properties:
                    name:
                      description: The volume's name. With size, its claim is <service>-<name>.
                      maxLength: 40
                      type: string
                      x-kubernetes-validations:
                      - {message: 'must hold only lower-case letters, digits and ''-'', with no ''-''
                          at an end', rule: 'self.matches(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")'}
                    mountPath:
                      description: Where the app sees it.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - {message: must be a path such as /app/media, rule: 'self.matches(r"^/[^:]+$")'}
                    size: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                      x-kubernetes-int-or-string: true, description: 'Make a claim of this size, which
                        outlives the Service.'}
                    storageClassName: {maxLength: 253, minLength: 1, type: string, description: 'That
                        claim''s class. Default: the cluster''s.'}
                    accessMode:
                      default: ReadWriteOnce
                      description: That claim's access mode.
                      enum: [ReadWriteOnce, ReadWriteMany]
                      type: string
                    claimName: {maxLength: 253, minLength: 1, type: string, description: Mount a claim
                        that exists.}
                    secret: {maxLength: 253, minLength: 1, type: string, description: Mount the keys of
                        a labelled Secret as files.}
                    backup:
                      properties:
                        enabled: {default: true, description: Set it to false to take no copies. Those
                            that exist stay., type: boolean}
                      type: object
                      description: Its copies, in the cluster and outside it.
                  required: [name, mountPath]
                  type: object
                  x-kubernetes-validations:
                  - {message: 'give exactly one of size, claimName and secret', rule: '[has(self.size),
                      has(self.claimName), has(self.secret)].exists_one(given, given)'}
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys: [name]
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - {message: two volumes have one mountPath; give each a path of its own, rule: 'self.all(a,
                    self.exists_one(b, b.mountPath in [a.mountPath, a.mountPath + ''/'']))'}
              generatedSecrets:
                description: Variables that get a random value once, which then never changes.
                items:
                  maxLength: 200
                  type: string
                  x-kubernetes-validations:
                  - {message: 'must hold only letters, digits and _', rule: 'self.matches(r"^[A-Za-z_][A-Za-z0-9_]*$")'}
                maxItems: 32
                type: array
              pod:
                properties:
                  restricted: {type: boolean, description: Meet the Pod Security level restricted.}
                  runAsUser: {minimum: 0, type: integer, description: 'The user id. Default: the image''s.'}
                  serviceAccountName: {maxLength: 253, minLength: 1, type: string, description: 'A labelled
                      ServiceAccount, and its token.'}
                  nodeSelector:
                    additionalProperties: {type: string}
                    type: object
                    description: Labels that the node must have.
                  tolerations:
                    items:
                      properties:
                        key: {type: string, description: The taint's key.}
                        operator:
                          enum: [Exists, Equal]
                          type: string
                          description: How the value is matched.
                        value: {type: string, description: The taint's value.}
                        effect: {type: string, description: 'The taint''s effect. Default: any.'}
                        tolerationSeconds: {type: integer, description: How long a NoExecute taint is
                            tolerated.}
                      type: object
                    type: array
                    description: Taints that the Pods tolerate.
                  annotations:
                    additionalProperties: {type: string}
                    type: object
                    description: Annotations of each Pod.
                  serviceLinks: {type: boolean, description: Let Kubernetes add variables for other Services.}
                type: object
                x-kubernetes-map-type: atomic
                description: The security and placement of every Pod.
              image:
                properties:
                  registry:
                    description: 'Where to push. Default: the operator''s registry.'
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be host or host:port, perhaps with a path, and with no http:// or
                        https://', rule: 'self.matches(r"^/*((\w[-\w.]*|\[[0-9a-f:]+\])(:[0-9]+)?(/[a-z0-9]+([-._]+[a-z0-9]+)*)*)?/*$")'}
                  repo:
                    description: 'The image''s name in the registry. Default: the Service''s name.'
                    maxLength: 255
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a lower-case path, with no tag or digest', rule: 'self.matches(r"^/*([a-z0-9]+([-._]+[a-z0-9]+)*(/[a-z0-9]+([-._]+[a-z0-9]+)*)*)?/*$")'}
                  credentialsSecret: {description: 'A labelled dockerconfigjson Secret: pulls FROM images,
                      pushes, and pulls the app.', type: string}
                  sbom: {type: boolean, description: 'Attach a list of the image''s packages, made by
                      syft.'}
                  signing:
                    properties:
                      keySecret: {description: A labelled Secret with cosign.key and cosign.password.,
                        maxLength: 253, minLength: 1, type: string}
                    required: [keySecret]
                    type: object
                    description: 'Sign the image and its provenance with cosign. Default: the admin''s
                      key, if any.'
                type: object
                description: Where the image goes.
              replicas: {default: 1, description: How many Pods run the app., maximum: 2147483647, minimum: 0,
                type: integer}
              port: {default: 8080, description: The port that the app listens on; exported as PORT.,
                maximum: 65535, minimum: 1, type: integer}
              env:
                description: The app's variables.
                items:
                  properties:
                    name: {description: The variable's name., maxLength: 253, minLength: 1, pattern: '^[
                        -<>-~]+$', type: string}
                    value: {type: string, description: Its value.}
                    valueFrom:
                      properties:
                        secretKeyRef:
                          properties:
                            name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                              type: string}
                            key: {description: The key in that Secret., maxLength: 253, minLength: 1,
                              type: string}
                            optional: {type: boolean, description: Whether the object or key may be absent.}
                          required: [name, key]
                          type: object
                          description: A key of a labelled Secret.
                        configMapKeyRef:
                          properties:
                            name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                              type: string}
                            key: {description: The key in that Secret., maxLength: 253, minLength: 1,
                              type: string}
                            optional: {type: boolean, description: Whether the object or key may be absent.}
                          required: [name, key]
                          type: object
                          description: A key of a ConfigMap.
                        fieldRef:
                          properties:
                            fieldPath: {description: 'A field of the Pod, such as metadata.name.', type: string}
                            apiVersion: {type: string, description: The version that fieldPath is written
                                in.}
                          required: [fieldPath]
                          type: object
                          description: A field of the Pod.
                        resourceFieldRef:
                          properties:
                            resource: {description: 'A resource, such as limits.memory.', type: string}
                            containerName: {type: string, description: The container; by default this
                                one.}
                            divisor: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                              x-kubernetes-int-or-string: true, description: The unit of the value.}
                          required: [resource]
                          type: object
                          description: A request or limit.
                      type: object
                      description: Where to read its value.
                  required: [name]
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-validations:
                  - {message: 'give value or valueFrom, not both', rule: '!has(self.valueFrom) || !has(self.value)
                      || self.value == '''''}
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys: [name]
                x-kubernetes-list-type: map
              plugins:
                description: CIPlugins that check each build.
                items:
                  properties:
                    name: {description: 'The object''s name, in the same namespace.', maxLength: 253,
                      minLength: 1, type: string}
                  required: [name]
                  type: object
                maxItems: 32
                type: array
              expose:
                properties:
                  host:
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - {message: must be a lower-case DNS name, rule: 'self.matches(r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$")'}
                    description: 'The host. Default: <service>.<namespace>.<operator domain>.'
                  hosts:
                    description: Further hosts.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - {message: must be a lower-case DNS name, rule: 'self.matches(r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$")'}
                    maxItems: 16
                    type: array
                  path:
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - {message: must be a path such as /api, rule: 'self.matches(r"^(/[-\w.~]+)*/?$")'}
                    description: Publish only this path and what is below it. The app gets it unchanged.
                  annotations:
                    additionalProperties: {type: string}
                    description: Annotations of the Ingress or HTTPRoute, of those that an admin allows.
                    type: object
                  tls:
                    properties:
                      secretName: {maxLength: 253, minLength: 1, type: string, description: 'The certificate''s
                          Secret. Default: <service>-cd-tls.'}
                      clusterIssuer: {maxLength: 253, minLength: 1, type: string, description: A cert-manager
                          ClusterIssuer that fills it.}
                    type: object
                    description: Serve https. A Gateway's listener holds its own certificate.
                  ingressClassName: {maxLength: 253, minLength: 1, type: string, description: 'The Ingress
                      class. Default: the operator''s.'}
                  gateway:
                    properties:
                      name: {description: The Gateway's name., maxLength: 253, minLength: 1, type: string}
                      namespace: {maxLength: 253, minLength: 1, type: string, description: 'Its namespace.
                          Default: the Service''s.'}
                      sectionName: {maxLength: 253, minLength: 1, type: string, description: One listener
                          of it.}
                    required: [name]
                    type: object
                    description: Make an HTTPRoute on this Gateway, not an Ingress.
                  redirectFrom:
                    description: Hosts that redirect to the first.
                    items:
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - {message: must be a lower-case DNS name, rule: 'self.matches(r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$")'}
                    maxItems: 16
                    type: array
                  password:
                    properties:
                      secretName:
                        description: A labelled Secret whose key auth has lines USER:HASH, with bcrypt.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - {message: must be the name of a Secret, rule: 'self.matches(r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")'}
                    required: [secretName]
                    type: object
                    description: Ask each visitor for a password.
                  noindex: {type: boolean, description: Tell search engines to leave the app out.}
                  proxy: {type: boolean, description: Set it to false to run the app with no proxy beside
                      it.}
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - {message: 'give gateway or ingressClassName, not both', rule: '!has(self.gateway) ||
                    !has(self.ingressClassName)'}
                - {message: 'password and redirectFrom need the proxy; remove proxy: false', rule: '!has(self.proxy)
                    || self.proxy || !(has(self.password) || (has(self.redirectFrom) && size(self.redirectFrom)
                    > 0))'}
                - {message: a host can't both serve the app and redirect to it; take it out of redirectFrom,
                  rule: '!has(self.redirectFrom) || self.redirectFrom.all(one, !(has(self.host) && one
                    == self.host) && !(has(self.hosts) && one in self.hosts))'}
                description: Publish the app through an Ingress or an HTTPRoute.
              resources:
                properties:
                  requests:
                    properties:
                      cpu: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                        x-kubernetes-int-or-string: true, description: 'Cores, such as 500m.'}
                      memory: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                        x-kubernetes-int-or-string: true, description: 'Bytes, such as 512Mi.'}
                    type: object
                    description: What each Pod reserves.
                  limits:
                    properties:
                      cpu: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                        x-kubernetes-int-or-string: true, description: 'Cores, such as 500m.'}
                      memory: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                        x-kubernetes-int-or-string: true, description: 'Bytes, such as 512Mi.'}
                    type: object
                    description: The most that each Pod uses.
                type: object
                description: 'The app''s size. Default: that of the CD.'
              healthCheck:
                properties:
                  path: {default: /, description: The path to GET., maxLength: 1024, pattern: ^/\S*$,
                    type: string}
                  startupSeconds: {default: 120, description: How long the app may take to start., maximum: 3600,
                    minimum: 1, type: integer}
                  periodSeconds: {default: 10, description: The time between checks., maximum: 3600, minimum: 1,
                    type: integer}
                  timeoutSeconds: {default: 3, description: How long one check may take., maximum: 600,
                    minimum: 1, type: integer}
                type: object
                description: 'HTTP probes. Default: a TCP check.'
              rollout:
                properties:
                  watchSeconds: {default: 300, description: A release that fails this soon after it took
                      over gives way to the one before; 0 is off., maximum: 86400, minimum: 0, type: integer}
                  checks:
                    description: What each new release must answer before it takes over.
                    items:
                      properties:
                        path:
                          description: The path to GET, perhaps with a query.
                          maxLength: 1024
                          type: string
                          x-kubernetes-validations:
                          - {message: must be a path such as /api/orders, rule: self.matches(r"^/\S*$")}
                        status: {maximum: 599, minimum: 200, type: integer, description: 'The status to
                            expect. Default: 200 to 399.'}
                      required: [path]
                      type: object
                    maxItems: 16
                    type: array
                  maxErrorRate: {default: 0.05, description: A higher share of 5xx answers counts against
                      a release; 1 is off., maximum: 1, minimum: 0, type: number}
                  onSecretChange: {default: true, description: Make a release when a value changes in
                      a Secret or ConfigMap that the app uses., type: boolean}
                type: object
                x-kubernetes-map-type: atomic
                description: How a new release is watched.
              previews:
                properties:
                  provider:
                    enum: [github, gitlab, gitea]
                    type: string
                    description: 'The forge. Default: that of commitStatus, or from the repository''s
                      host.'
                  baseURL:
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - {message: must be an https URL with no password, rule: 'self.matches(r"^https://[^/@\s]+(/\S*)?$")'}
                    description: 'Its API. Default: as for commitStatus.'
                  tokenSecretRef:
                    properties:
                      name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                        type: string}
                      key: {default: token, description: The key that holds the token., maxLength: 253,
                        minLength: 1, type: string}
                    required: [name]
                    type: object
                    description: 'A labelled token that may comment. Default: that of commitStatus, or
                      secretRef.'
                  max: {default: 5, description: The most previews at once; further requests wait. 0 is
                      off., maximum: 100, minimum: 0, type: integer}
                  ttl:
                    default: 168h
                    description: A preview goes this long after its last commit; 0s is never.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a duration such as 45s, 5m or 7d', rule: 'self.matches(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$")'}
                  labels:
                    description: Only requests with one of these labels.
                    items: {maxLength: 255, minLength: 1, type: string}
                    maxItems: 32
                    type: array
                  branches:
                    description: Only requests from a branch that matches, such as feature/*.
                    items: {maxLength: 255, minLength: 1, type: string}
                    maxItems: 32
                    type: array
                  since: {format: date-time, type: string, description: Only requests that have changed
                      after this time.}
                  forks: {description: 'Also build requests from forks, with none of this app''s Secrets.',
                    type: boolean}
                  env:
                    description: Variables of each preview's build and Pods.
                    items:
                      properties:
                        name: {description: The variable's name., maxLength: 253, minLength: 1, pattern: '^[
                            -<>-~]+$', type: string}
                        value: {type: string, description: Its value.}
                        valueFrom:
                          properties:
                            secretKeyRef:
                              properties:
                                name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                                  type: string}
                                key: {description: The key in that Secret., maxLength: 253, minLength: 1,
                                  type: string}
                                optional: {type: boolean, description: Whether the object or key may be
                                    absent.}
                              required: [name, key]
                              type: object
                              description: A key of a labelled Secret.
                            configMapKeyRef:
                              properties:
                                name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                                  type: string}
                                key: {description: The key in that Secret., maxLength: 253, minLength: 1,
                                  type: string}
                                optional: {type: boolean, description: Whether the object or key may be
                                    absent.}
                              required: [name, key]
                              type: object
                              description: A key of a ConfigMap.
                            fieldRef:
                              properties:
                                fieldPath: {description: 'A field of the Pod, such as metadata.name.',
                                  type: string}
                                apiVersion: {type: string, description: The version that fieldPath is
                                    written in.}
                              required: [fieldPath]
                              type: object
                              description: A field of the Pod.
                            resourceFieldRef:
                              properties:
                                resource: {description: 'A resource, such as limits.memory.', type: string}
                                containerName: {type: string, description: The container; by default this
                                    one.}
                                divisor: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                  x-kubernetes-int-or-string: true, description: The unit of the value.}
                              required: [resource]
                              type: object
                              description: A request or limit.
                          type: object
                          description: Where to read its value.
                      required: [name]
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-validations:
                      - {message: 'give value or valueFrom, not both', rule: '!has(self.valueFrom) ||
                          !has(self.value) || self.value == '''''}
                    maxItems: 1000
                    type: array
                  seed: {description: 'Runs once in each preview, when its first release serves.', maxLength: 4096,
                    type: string}
                  domain:
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - {message: must be a lower-case DNS name, rule: 'self.matches(r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$")'}
                    description: Publish each preview at <its name>.<domain>.
                  tlsSecretName: {maxLength: 253, minLength: 1, type: string, description: A wildcard
                      certificate for the previews' hosts.}
                  image:
                    properties:
                      registry:
                        description: 'Where to push. Default: the operator''s registry.'
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - {message: 'must be host or host:port, perhaps with a path, and with no http://
                            or https://', rule: 'self.matches(r"^/*((\w[-\w.]*|\[[0-9a-f:]+\])(:[0-9]+)?(/[a-z0-9]+([-._]+[a-z0-9]+)*)*)?/*$")'}
                      repo:
                        description: 'The image''s name in the registry. Default: the Service''s name.'
                        maxLength: 255
                        type: string
                        x-kubernetes-validations:
                        - {message: 'must be a lower-case path, with no tag or digest', rule: 'self.matches(r"^/*([a-z0-9]+([-._]+[a-z0-9]+)*(/[a-z0-9]+([-._]+[a-z0-9]+)*)*)?/*$")'}
                      credentialsSecret: {description: 'A labelled dockerconfigjson Secret: pulls FROM
                          images, pushes, and pulls the app.', type: string}
                      sbom: {type: boolean, description: 'Attach a list of the image''s packages, made
                          by syft.'}
                      signing:
                        properties:
                          keySecret: {description: A labelled Secret with cosign.key and cosign.password.,
                            maxLength: 253, minLength: 1, type: string}
                        required: [keySecret]
                        type: object
                        description: 'Sign the image and its provenance with cosign. Default: the admin''s
                          key, if any.'
                    type: object
                    description: 'Where their images go. Default: beside this Service''s.'
                  cloneSecretRef:
                    properties:
                      name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                        type: string}
                      key: {default: token, description: The key that holds the token., maxLength: 253,
                        minLength: 1, type: string}
                    required: [name]
                    type: object
                    description: Clones for the previews, a fork's too, in place of source.secretRef.
                type: object
                x-kubernetes-map-type: atomic
                description: Run each open pull request as a Service.
              discardLocalData: {description: The SQLite files and uploads that the app keeps on no volume
                  may go at each release., type: boolean}
              project:
                properties:
                  name: {description: The Project., type: string}
                  file: {description: 'Its file, whose changes start no build.', type: string}
                  commit: {description: The commit to build., pattern: '^[0-9a-f]{40,64}$', type: string}
                  released: {description: The commit whose settings the spec has., type: string}
                  artifact:
                    properties:
                      subject: {description: The first line of the commit's message., type: string}
                      author: {description: The name of its author., type: string}
                      user: {description: The user that the image runs as., type: string}
                      ports:
                        description: The TCP ports that the image exposes.
                        items: {type: integer}
                        type: array
                      architecture: {description: The only processor that the image runs on., type: string}
                      hasShell: {default: true, description: Whether the image has /bin/sh., type: boolean}
                      revision: {description: The commit's full SHA; empty if the image names none., type: string}
                      image: {description: 'The image, by tag.', type: string}
                      digest: {description: The image's digest., type: string}
                      cause:
                        default: Commit
                        description: Why the image was built.
                        enum: [Commit, Settings, Check, BaseImage, Manual]
                        type: string
                      commands:
                        additionalProperties: {type: string}
                        description: The Procfile's lines, by name.
                        type: object
                    required: [revision, image]
                    type: object
                    x-kubernetes-map-type: atomic
                    description: The image that goes with those settings.
                  lender: {description: 'For a preview: the Service whose image serves while it is the
                      same.', type: string}
                  upcoming: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'The
                      spec that the build is for, if it differs.'}
                required: [name, file, commit]
                type: object
                description: Set by the Project that the Service is part of.
              source:
                properties:
                  repo:
                    description: The repository's URL.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be an https, http, ssh or git URL with a host and a path, or git@host:path,
                        with no password (put that in secretRef)', rule: 'self.matches(r"^$|^((https?|ssh|git)://([^/@:\s]+@)?[^-/@\s][^/@\s]*/+|[\w.][-\w.]*@\w[-\w.]*:/*)[^-/\s]\S*$")'}
                  secretRef:
                    properties:
                      name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                        type: string}
                      key: {default: token, description: The key that holds the token., maxLength: 253,
                        minLength: 1, type: string}
                    required: [name]
                    type: object
                    description: A labelled Secret with a token (and perhaps a username) for https, or
                      with ssh-privatekey and known_hosts for ssh.
                  submodules: {description: Check submodules out too., type: boolean}
                  image:
                    description: Run this image, and build nothing.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be an image such as registry.example.com/team/shop:v1, with no https://',
                      rule: 'self.matches(r"^(((\w[-\w.]*|\[[0-9a-f:]+\])(:[0-9]+)?/)?[a-z0-9]+([-._]+[a-z0-9]+)*(/[a-z0-9]+([-._]+[a-z0-9]+)*)*(:\w[-\w.]*)?(@sha256:[0-9a-f]{64})?)?$")'}
                  revision:
                    description: 'A branch to follow, a tag or a full SHA. Default: HEAD.'
                    maxLength: 250
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a branch, a tag or a full commit SHA', rule: '!self.matches(r"^[-/]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|@\{|[/.]$")'}
                  tags:
                    description: Follow the highest version among the tags that match, such as v*.
                    maxLength: 200
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a pattern such as v*, where * is any text', rule: 'self.matches(r"^[-\w./+*]*$")'}
                  pollInterval:
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a duration such as 45s, 5m or 7d', rule: 'self.matches(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$")'}
                    description: 'How often to ask git. Default: the operator''s.'
                  commitStatus:
                    properties:
                      provider:
                        description: The forge that hosts the repository.
                        enum: [github, gitlab, gitea, bitbucket, bitbucket-datacenter, azure-devops]
                        type: string
                      baseURL:
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - {message: must be an https URL with no password, rule: 'self.matches(r"^https://[^/@\s]+(/\S*)?$")'}
                        description: 'Its API. Default: from the repository''s host.'
                      tokenSecretRef:
                        properties:
                          name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                            type: string}
                          key: {default: token, description: The key that holds the token., maxLength: 253,
                            minLength: 1, type: string}
                        required: [name]
                        type: object
                        description: 'A labelled token. Default: secretRef.'
                      context: {description: 'The check''s name. Default: koptan/<namespace>/<name>.',
                        maxLength: 99, type: string}
                    required: [provider]
                    type: object
                    description: Report each result on the commit.
                  waitForChecks:
                    properties:
                      names:
                        description: 'The checks that must pass. Default: all that the commit has, and
                          at least one.'
                        items: {maxLength: 255, minLength: 1, type: string}
                        maxItems: 50
                        type: array
                      provider:
                        enum: [github, gitlab, gitea]
                        type: string
                        description: 'The forge. Default: that of commitStatus, or from the repository''s
                          host.'
                      baseURL:
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - {message: must be an https URL with no password, rule: 'self.matches(r"^https://[^/@\s]+(/\S*)?$")'}
                        description: 'Its API. Default: as for commitStatus.'
                      tokenSecretRef:
                        properties:
                          name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                            type: string}
                          key: {default: token, description: The key that holds the token., maxLength: 253,
                            minLength: 1, type: string}
                        required: [name]
                        type: object
                        description: 'A labelled token. Default: that of commitStatus, or secretRef.'
                    type: object
                    description: Build a new commit only once the forge's own checks of it have passed.
                type: object
                x-kubernetes-validations:
                - {message: 'secretRef needs an https or ssh repo: a token is never sent in the clear',
                  rule: '!has(self.secretRef) || !has(self.repo) || !self.repo.matches(''^(http|git)://'')'}
                - {message: give exactly one of spec.source.repo and spec.source.image, rule: (has(self.repo)
                    && self.repo != '') != (has(self.image) && self.image != '')}
                - {message: 'give revision or tags, not both', rule: '!(has(self.tags) && self.tags !=
                    '''') || !(has(self.revision) && self.revision != '''')'}
                description: The repository and what to follow in it.
              build:
                properties:
                  args:
                    additionalProperties: {maxLength: 16384, type: string}
                    description: 'Plain values for ARG instructions. They may show in the image: use secrets
                      for secrets.'
                    maxProperties: 100
                    type: object
                    x-kubernetes-validations:
                    - {message: 'names may hold only letters, digits and _', rule: 'self.all(name, name.matches(''^[A-Za-z_][A-Za-z0-9_]*$''))'}
                  secrets:
                    description: Secrets for RUN --mount=type=secret.
                    items:
                      properties:
                        id: {description: 'The id in RUN --mount=type=secret,id=...', maxLength: 253,
                          minLength: 1, pattern: '^\w[-\w.]*$', type: string}
                        secretRef:
                          properties:
                            name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                              type: string}
                            key: {description: The key in that Secret., maxLength: 253, minLength: 1,
                              type: string}
                          required: [name, key]
                          type: object
                          description: The key of a labelled Secret that holds the content.
                      required: [id, secretRef]
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys: [id]
                    x-kubernetes-list-type: map
                  target: {description: The stage to build., maxLength: 128, pattern: '^(\w[-\w.]*)?$',
                    type: string}
                  cache: {default: true, description: Keep layers and package caches between builds.,
                    type: boolean}
                  cacheVolume:
                    properties:
                      size: {default: 10Gi, description: The size of the claim., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                        x-kubernetes-int-or-string: true}
                      storageClassName: {type: string, description: 'Its storage class. Default: the cluster''s.'}
                    type: object
                    description: 'The claim for them. Default: the operator''s size.'
                  resources:
                    properties:
                      requests:
                        additionalProperties: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                          x-kubernetes-int-or-string: true}
                        type: object
                        description: 'What is reserved, such as cpu: 100m.'
                      limits:
                        additionalProperties: {pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                          x-kubernetes-int-or-string: true}
                        type: object
                        description: 'The most to use, such as memory: 1Gi.'
                    type: object
                    description: The size of the build step.
                  timeout:
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a duration such as 45s, 5m or 7d', rule: 'self.matches(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$")'}
                    description: 'The build''s deadline. Default: the operator''s.'
                  followBaseImages: {type: boolean, description: Build again when a FROM image's tag moves.}
                  contextDir:
                    description: 'The folder to build. Default: the root.'
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a path inside the repository, such as services/api: no ''..''
                        or ''\''', rule: '!self.matches(r"(^|/)\.\.(/|$)|[\\\x00-\x1f]")'}
                  dockerfilePath:
                    description: The Dockerfile, from the repository's root.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be a path inside the repository, such as services/api: no ''..''
                        or ''\''', rule: '!self.matches(r"(^|/)\.\.(/|$)|[\\\x00-\x1f]")'}
                  language:
                    enum: [go, rust, java, dotnet, python, ruby, php, node, static, elixir, deno, hugo]
                    type: string
                    description: 'The stack. Default: detected.'
                  startCommand: {description: Starts the app in a generated Dockerfile., maxLength: 4096,
                    type: string}
                  packages:
                    description: Debian packages for a generated Dockerfile, beside those of an Aptfile.
                    items:
                      maxLength: 200
                      type: string
                      x-kubernetes-validations:
                      - {message: 'must be a Debian package''s name, such as poppler-utils', rule: 'self.matches(r"^[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?(=[A-Za-z0-9.+:~-]*[A-Za-z0-9])?$")'}
                    maxItems: 200
                    type: array
                  watchPaths:
                    description: Files and folders outside contextDir whose changes also start a build.
                    items:
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - {message: 'must be a path inside the repository, such as services/api: no ''..''
                          or ''\''', rule: '!self.matches(r"(^|/)\.\.(/|$)|[\\\x00-\x1f]")'}
                    maxItems: 64
                    type: array
                type: object
                description: How to build it.
              autoscaling:
                properties:
                  minReplicas: {default: 1, description: The fewest Pods., maximum: 10000, minimum: 1,
                    type: integer}
                  maxReplicas: {description: The most Pods., maximum: 10000, minimum: 1, type: integer}
                  cpuPercent: {default: 80, description: 'The CPU use to aim at, of the request.', maximum: 10000,
                    minimum: 1, type: integer}
                required: [maxReplicas]
                type: object
                x-kubernetes-validations:
                - {message: minReplicas must not exceed maxReplicas, rule: self.minReplicas <= self.maxReplicas}
                description: Scale by CPU use, in place of replicas.
              suspend: {description: Build no new commits; the app keeps running., type: boolean}
              maintenance:
                properties:
                  message: {description: Plain text for the page., maxLength: 2000, type: string}
                  retryAfterSeconds: {default: 300, description: The value of Retry-After., maximum: 604800,
                    minimum: 1, type: integer}
                type: object
                x-kubernetes-map-type: atomic
                description: Answer every visitor with a page and 503.
              rollbackTo:
                maxLength: 71
                type: string
                x-kubernetes-validations:
                - {message: 'must be a release such as v12, or sha256: and 64 hex digits', rule: 'self.matches(r"^(v[1-9][0-9]{0,8}|sha256:[0-9a-f]{64})$")'}
                description: Until the field is removed, run this release, such as v12, or the image with
                  this digest.
            required: [source]
            type: object
            x-kubernetes-validations:
            - {message: a Project is previewed as a whole; move previews from the Service to the Project,
              rule: '!has(self.project) || !has(self.previews)'}
            description: What is asked for.
          status:
            properties:
              observedGeneration: {description: The generation that this status describes., type: integer}
              conditions:
                description: The standard conditions.
                items:
                  properties:
                    type: {description: What the condition is about., type: string}
                    status:
                      description: Whether it holds.
                      enum: ['True', 'False', Unknown]
                      type: string
                    reason: {description: 'The cause, as one CamelCase word.', type: string}
                    message: {description: 'The cause, for people.', type: string}
                    lastTransitionTime: {description: When the status last changed., format: date-time,
                      type: string}
                    observedGeneration: {type: integer, description: The generation that this describes.}
                  required: [type, status, reason, message, lastTransitionTime]
                  type: object
                type: array
                x-kubernetes-list-map-keys: [type]
                x-kubernetes-list-type: map
              events:
                description: The newest events, oldest first.
                items:
                  properties:
                    subject: {description: The first line of the commit's message., type: string}
                    author: {description: The name of its author., type: string}
                    kind:
                      description: What happened.
                      enum: [Push, CIStarted, CISucceeded, CIFailed, CDDeploying, CDSucceeded, CDFailed,
                        BackupFailed, BackupRecovered]
                      type: string
                    message: {description: 'The event, for people.', type: string}
                    seq: {description: 'Its place in this object''s journal, from 1, with no gaps.', type: integer}
                    time: {format: date-time, type: string, description: When it happened.}
                    revision: {description: The commit's full SHA., type: string}
                    image: {description: 'The image, by tag.', type: string}
                    digest: {description: The image's digest., type: string}
                    release: {description: The release's number., type: integer}
                    cause: {description: 'Why a build ran: commit, settings, check, base image, or by
                        hand.', type: string}
                    step: {description: The step that failed., type: string}
                    durationSeconds: {type: integer, description: How long the build or rollout took.}
                  required: [kind, message]
                  type: object
                type: array
              phase:
                enum: [Pending, Discovering, Building, Ready, Failed]
                type: string
                description: The state of the whole chain.
              message: {description: 'What is happening, or what went wrong.', type: string}
              error: {description: 'The cause, while the phase is Failed.', type: string}
              failure:
                properties:
                  reason: {description: 'What kind of failure it is, as one CamelCase word.', type: string}
                  step: {description: 'The build''s step that failed, such as clone or plugin-lint.',
                    type: string}
                  process: {description: 'What failed: web, release, a worker or cron-<entry>.', type: string}
                  field: {description: The field of the Service that mends it., type: string}
                  value: {description: 'A value for that field, if one is known.', type: string}
                required: [reason]
                type: object
                x-kubernetes-map-type: atomic
                description: What has failed, as data.
              url: {description: Where the app is published., type: string}
              serviceType: {description: 'The language, or dockerfile.', type: string}
              latestRevision: {description: The commit that the revision points to., type: string}
              lastPushDetected: {format: date-time, type: string, description: When that commit was first
                  seen.}
              lastHandledRefresh: {description: The refresh annotation that git was last asked for., type: string}
              ciRef: {description: The CI's name., type: string}
              cdRef: {description: The CD's name., type: string}
              dockerfileConfigMap: {description: The ConfigMap that holds the Dockerfile., type: string}
              dockerfileSource:
                enum: [repo, template]
                type: string
                description: Who wrote it.
              detected:
                properties:
                  language: {description: The stack., type: string}
                  version: {description: The language's version., type: string}
                  packageManager: {description: The tool that installs dependencies., type: string}
                  framework: {description: The web framework., type: string}
                  entrypoint: {description: What starts the app., type: string}
                type: object
                description: What detection found.
              discovery:
                properties:
                  subject: {description: The first line of the commit's message., type: string}
                  author: {description: The name of its author., type: string}
                  key: {description: A hash of the commit and the settings that this was found with.,
                    type: string}
                  revision: {description: The commit that was read., type: string}
                  contextDir: {description: The folder to build., type: string}
                  contentKey: {description: A hash of the files that the build depends on., type: string}
                  warnings:
                    description: What the checkout will lack.
                    items: {type: string}
                    type: array
                  commands:
                    additionalProperties: {type: string}
                    description: The Procfile's lines, by name.
                    type: object
                  buildVariables:
                    description: The public variables that the build takes.
                    items: {type: string}
                    type: array
                  publicHash: {description: A hash of the public variables that this was found with.,
                    type: string}
                  ports:
                    description: Those that the repository's own Dockerfile exposes.
                    items: {type: integer}
                    type: array
                  localData:
                    items:
                      properties:
                        kind: {description: 'What it is, such as SQLite or uploads.', type: string}
                        source: {description: The file that shows it., type: string}
                        path: {description: Where the app writes it by default., type: string}
                        variable: {description: The variable that moves it., type: string}
                        mount: {description: The mount path of a volume that would keep it., type: string}
                        value: {description: What the variable must be for that., type: string}
                        link: {description: What the image links its path to., type: string}
                        isFolder: {description: Whether the path is a folder., type: boolean}
                        committed: {description: Where the image holds the commit's own copy., type: string}
                        workdir: {description: The folder that a relative path starts from., type: string}
                      required: [kind, source]
                      type: object
                    type: array
                    description: What the app keeps in its own files.
                required: [key, revision]
                type: object
                description: What was read from the commit.
              acceptedLoss:
                properties:
                  revision: {description: The last commit that was not held., type: string}
                  kinds:
                    description: The kinds of data that it kept on no volume.
                    items: {type: string}
                    type: array
                required: [revision]
                type: object
                description: A commit that would lose more is held.
              builds:
                description: The last 20 builds, newest first.
                items:
                  description: One row of the history of builds or of releases.
                  properties:
                    subject: {description: The first line of the commit's message., type: string}
                    author: {description: The name of its author., type: string}
                    revision: {description: The commit's full SHA., type: string}
                    result:
                      description: How it ended.
                      enum: [Running, Succeeded, Failed, Superseded]
                      type: string
                    startedAt: {format: date-time, type: string, description: When it began.}
                    durationSeconds: {type: integer, description: How long it took.}
                    image: {description: 'The image, by tag.', type: string}
                    digest: {description: The image's digest., type: string}
                    release: {description: The release's number., type: integer}
                    cause: {description: Why it was made., type: string}
                    via: {description: 'How it was asked for, such as push, CLI, console or promotion.',
                      type: string}
                    user: {description: 'Who asked for it, as the client said.', type: string}
                    sameAs: {description: The earlier release that it runs again., type: integer}
                    rehearsal:
                      properties:
                        result:
                          description: 'Failed: the migration did. Incompatible: the old code failed on
                            its result. Untried: the old code fails with no migration too. Comparing:
                            that is still being tried.'
                          enum: [Passed, Failed, Comparing, Incompatible, Untried]
                          type: string
                        against: {description: The release whose code was started on the result., type: integer}
                        cause: {description: How that code failed., type: string}
                      required: [result]
                      type: object
                      description: What the rehearsal of its migration showed.
                    promotedTo:
                      description: The Services that this image was promoted to.
                      items: {type: string}
                      type: array
                  required: [revision, result]
                  type: object
                type: array
              releases:
                description: The last 20 releases, and one for each of the last ten images; newest first.
                items:
                  description: One row of the history of builds or of releases.
                  properties:
                    subject: {description: The first line of the commit's message., type: string}
                    author: {description: The name of its author., type: string}
                    revision: {description: The commit's full SHA., type: string}
                    result:
                      description: How it ended.
                      enum: [Running, Succeeded, Failed, Superseded]
                      type: string
                    startedAt: {format: date-time, type: string, description: When it began.}
                    durationSeconds: {type: integer, description: How long it took.}
                    image: {description: 'The image, by tag.', type: string}
                    digest: {description: The image's digest., type: string}
                    release: {description: The release's number., type: integer}
                    cause: {description: Why it was made., type: string}
                    via: {description: 'How it was asked for, such as push, CLI, console or promotion.',
                      type: string}
                    user: {description: 'Who asked for it, as the client said.', type: string}
                    sameAs: {description: The earlier release that it runs again., type: integer}
                    rehearsal:
                      properties:
                        result:
                          description: 'Failed: the migration did. Incompatible: the old code failed on
                            its result. Untried: the old code fails with no migration too. Comparing:
                            that is still being tried.'
                          enum: [Passed, Failed, Comparing, Incompatible, Untried]
                          type: string
                        against: {description: The release whose code was started on the result., type: integer}
                        cause: {description: How that code failed., type: string}
                      required: [result]
                      type: object
                      description: What the rehearsal of its migration showed.
                    promotedTo:
                      description: The Services that this image was promoted to.
                      items: {type: string}
                      type: array
                  required: [revision, result]
                  type: object
                type: array
              serving:
                properties:
                  release: {description: The release's number., type: integer}
                  revision: {description: The commit's full SHA., type: string}
                  image: {description: 'The image, by tag.', type: string}
                  digest: {description: The image's digest., type: string}
                required: [release, revision, image]
                type: object
                description: The release that serves.
              candidate:
                properties:
                  release: {description: The release's number., type: integer}
                  revision: {description: The commit's full SHA., type: string}
                  image: {description: 'The image, by tag.', type: string}
                  digest: {description: The image's digest., type: string}
                required: [release, revision, image]
                type: object
                description: The release that is tried, or that failed.
              processes:
                description: The web process and each worker.
                items:
                  properties:
                    name: {description: 'web, or the process''s name.', type: string}
                    replicas: {description: How many Pods are wanted., type: integer}
                    available: {description: How many are up., type: integer}
                    failure: {description: Why one is not., type: string}
                  required: [name]
                  type: object
                type: array
              cron:
                description: Each cron entry.
                items:
                  properties:
                    name: {description: The entry's name., type: string}
                    schedule: {description: When it runs., type: string}
                    timeZone: {description: The zone that the schedule is read in., type: string}
                    failure: {description: Why the last run failed., type: string}
                  required: [name, schedule, timeZone]
                  type: object
                type: array
              warnings:
                description: What the repository asks for and the spec lacks.
                items: {type: string}
                type: array
              artifact:
                properties:
                  subject: {description: The first line of the commit's message., type: string}
                  author: {description: The name of its author., type: string}
                  user: {description: The user that the image runs as., type: string}
                  ports:
                    description: The TCP ports that the image exposes.
                    items: {type: integer}
                    type: array
                  architecture: {description: The only processor that the image runs on., type: string}
                  hasShell: {description: Whether the image has /bin/sh., type: boolean}
                  revision: {description: The commit's full SHA; empty if the image names none., type: string}
                  image: {description: 'The image, by tag.', type: string}
                  digest: {description: The image's digest., type: string}
                  cause:
                    description: Why the image was built.
                    enum: [Commit, Settings, Check, BaseImage, Manual]
                    type: string
                  commands:
                    additionalProperties: {type: string}
                    description: The Procfile's lines, by name.
                    type: object
                required: [revision, image]
                type: object
                x-kubernetes-map-type: atomic
                description: What source.image was found to be.
              artifactKey: {description: A hash of the settings that it was found with., type: string}
              lostImage:
                properties:
                  rollbackTo: {description: The rollback that needs it., type: string}
                  revision: {description: 'Its commit, which is built again.', type: string}
                  digest: {description: The digest that the registry lacks., type: string}
                  followed: {description: The newest commit at that time., type: string}
                  rebuilt:
                    properties:
                      subject: {description: The first line of the commit's message., type: string}
                      author: {description: The name of its author., type: string}
                      user: {description: The user that the image runs as., type: string}
                      ports:
                        description: The TCP ports that the image exposes.
                        items: {type: integer}
                        type: array
                      architecture: {description: The only processor that the image runs on., type: string}
                      hasShell: {description: Whether the image has /bin/sh., type: boolean}
                      revision: {description: The commit's full SHA; empty if the image names none., type: string}
                      image: {description: 'The image, by tag.', type: string}
                      digest: {description: The image's digest., type: string}
                      cause:
                        description: Why the image was built.
                        enum: [Commit, Settings, Check, BaseImage, Manual]
                        type: string
                      commands:
                        additionalProperties: {type: string}
                        description: The Procfile's lines, by name.
                        type: object
                    required: [revision, image]
                    type: object
                    x-kubernetes-map-type: atomic
                    description: The image that runs in its place.
                required: [rollbackTo, revision, digest]
                type: object
                description: A rollback's image that the registry lacks.
              promotedFrom:
                properties:
                  service: {description: 'The Service that ran the image, as namespace/name.', type: string}
                  release: {description: Its release's number., type: integer}
                required: [service, release]
                type: object
                description: Where source.image ran before.
              borrowed:
                properties:
                  key: {description: A hash of all that went into the image., type: string}
                  artifact:
                    properties:
                      subject: {description: The first line of the commit's message., type: string}
                      author: {description: The name of its author., type: string}
                      user: {description: The user that the image runs as., type: string}
                      ports:
                        description: The TCP ports that the image exposes.
                        items: {type: integer}
                        type: array
                      architecture: {description: The only processor that the image runs on., type: string}
                      hasShell: {description: Whether the image has /bin/sh., type: boolean}
                      revision: {description: The commit's full SHA; empty if the image names none., type: string}
                      image: {description: 'The image, by tag.', type: string}
                      digest: {description: The image's digest., type: string}
                      cause:
                        description: Why the image was built.
                        enum: [Commit, Settings, Check, BaseImage, Manual]
                        type: string
                      commands:
                        additionalProperties: {type: string}
                        description: The Procfile's lines, by name.
                        type: object
                    required: [revision, image]
                    type: object
                    x-kubernetes-map-type: atomic
                    description: The image, under the commit that first needed it.
                required: [key, artifact]
                type: object
                description: The image of project.lender, in place of a build.
              commitStatus:
                properties:
                  target: {description: 'A hash of the forge, the repository and the context.', type: string}
                  afterSeq: {description: The last event from before reporting began., type: integer}
                  states:
                    additionalProperties:
                      enum: [pending, success, failure, superseded]
                      type: string
                    description: What was last sent for each recent commit.
                    type: object
                required: [target]
                type: object
                description: What the forge has been told.
              previews:
                description: Each open pull request's preview.
                items:
                  properties:
                    number: {description: The pull request's number., type: integer}
                    phase:
                      description: The preview's state.
                      enum: [Waiting, Building, Seeding, Ready, Failed, Removed, Skipped]
                      type: string
                    reason: {description: 'The cause of that state, as one word.', type: string}
                    message: {description: 'The cause, for people.', type: string}
                    service: {description: 'The preview''s Service or Project, while it has one.', type: string}
                    url: {description: Where the preview is published., type: string}
                    revision: {description: The request's newest commit., type: string}
                    lastCommitAt: {format: date-time, type: string, description: When that commit was
                        first seen.}
                    expiresAt: {format: date-time, type: string, description: 'When the preview goes,
                        unless a commit comes.'}
                    title: {description: The request's title., type: string}
                    author: {description: Who opened it., type: string}
                    branch: {description: The branch that it comes from., type: string}
                    requestURL: {description: Its page on the forge., type: string}
                    fork: {description: Whether it comes from a fork., type: boolean}
                    commentId: {description: Koptan's comment on it., format: int64, type: integer}
                    commentKey: {description: A hash of what that comment says., type: string}
                  required: [number, phase]
                  type: object
                type: array
              previewForge:
                properties:
                  provider:
                    enum: [github, gitlab, gitea]
                    type: string
                    description: 'The forge. Default: that of commitStatus, or from the repository''s
                      host.'
                  baseURL:
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - {message: must be an https URL with no password, rule: 'self.matches(r"^https://[^/@\s]+(/\S*)?$")'}
                    description: 'Its API. Default: as for commitStatus.'
                  tokenSecretRef:
                    properties:
                      name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                        type: string}
                      key: {description: The key that holds the token., maxLength: 253, minLength: 1,
                        type: string}
                    required: [name]
                    type: object
                    description: 'A labelled token that may comment. Default: that of commitStatus, or
                      secretRef.'
                  repo: {description: The repository that the requests belong to., type: string}
                required: [repo]
                type: object
                description: Where the previews' comments are.
              copiedEvents:
                additionalProperties: {type: integer}
                description: The last event copied from each child's UID.
                type: object
            type: object
            description: What Koptan last saw.
        x-kubernetes-validations:
        - {rule: 'oldSelf.hasValue() || (size(self.metadata.name) <= 60 && self.metadata.name.matches(''^[a-z]([-a-z0-9]*[a-z0-9])?$''))',
          optionalOldSelf: true, message: 'metadata.name must start with a letter, hold only lower-case
            letters, digits and ''-'', and have at most 60 characters'}
