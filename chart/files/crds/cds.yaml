# `make generate` writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cds.koptan.felukka.org
  annotations: {helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: 'Delete=false,Prune=false'}
spec:
  group: koptan.felukka.org
  names:
    kind: CD
    listKind: CDList
    plural: cds
    singular: cd
    categories: [koptan]
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Image, type: string, jsonPath: .status.latestImage}
    - {name: Revision, type: string, jsonPath: .status.latestRevision}
    - {name: CI, type: string, jsonPath: .spec.ci.name}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: The running app of one Service. Koptan writes it after the first good build.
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
              port: {default: 8080, description: The port that the app listens on., maximum: 65535, minimum: 1,
                type: integer}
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
              imagePullSecret: {description: The Secret that pulls the image., type: string}
              resources:
                properties:
                  cpuRequest: {default: 100m, description: The cores that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                    x-kubernetes-int-or-string: true}
                  cpuLimit: {default: 500m, description: The most cores that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                    x-kubernetes-int-or-string: true}
                  memoryRequest: {default: 128Mi, description: The memory that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                    x-kubernetes-int-or-string: true}
                  memoryLimit: {default: 256Mi, description: The most memory that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                    x-kubernetes-int-or-string: true}
                type: object
                default: {}
                description: The app's size. An edit is kept unless the Service sets resources.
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
                description: HTTP probes.
              restart: {description: Any change makes a new release of the same image., type: string}
              ci:
                properties:
                  name: {description: 'The object''s name, in the same namespace.', maxLength: 253, minLength: 1,
                    type: string}
                required: [name]
                type: object
                description: The CI whose newest image runs.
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
                description: Run this ready image instead.
              pinned:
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
                description: Roll back to this image, with the present settings or those of rollbackTo.
              rollbackTo: {minimum: 1, type: integer, description: Roll back to the release with this
                  number.}
              tied: {description: 'The settings came with the image, and go to no earlier one.', type: boolean}
              retry: {description: Any change tries the newest image and settings again., type: string}
              afresh: {description: 'Such as v12: that release''s missing data may be made anew.', type: string}
              cause: {description: 'Why that image was chosen, for the history.', maxLength: 300, type: string}
              asker:
                description: Who made the newest change, for the history.
                properties:
                  via: {description: 'How: CLI, console, promotion or MCP.', maxLength: 40, type: string}
                  user: {description: The API server's name for the user., maxLength: 256, type: string}
                  token: {description: Tells this change from the one before., maxLength: 64, type: string}
                type: object
                x-kubernetes-map-type: atomic
              replicas: {default: 1, description: How many Pods run the web process., maximum: 2147483647,
                minimum: 0, type: integer}
              ownResources: {description: 'The Service sets resources, so no admin''s default applies.',
                type: boolean}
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
                description: Scale by CPU use.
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
                description: How the app is published.
              maintenance:
                properties:
                  message: {description: Plain text for the page., maxLength: 2000, type: string}
                  retryAfterSeconds: {default: 300, description: The value of Retry-After., maximum: 604800,
                    minimum: 1, type: integer}
                type: object
                x-kubernetes-map-type: atomic
                description: Answer every visitor with a page and 503.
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
            type: object
            x-kubernetes-validations:
            - {message: 'give ci.name, or an artifact', rule: has(self.ci) || has(self.artifact)}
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
                enum: [Waiting, Deploying, Running, Failed]
                type: string
                description: The state of the rollout.
              message: {description: 'What is happening, or what went wrong.', type: string}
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
              serving:
                description: The release that serves.
                properties:
                  release: {description: The release's number., type: integer}
                  revision: {description: The commit's full SHA., type: string}
                  image: {description: 'The image, by tag.', type: string}
                  digest: {description: The image's digest., type: string}
                  key: {description: A hash of the image and the settings., type: string}
                  pinned: {description: It began a rollback., type: boolean}
                  givenCause: {description: 'spec.cause, when it was made.', type: string}
                  environment:
                    description: What it took from its surroundings.
                    properties:
                      inherited: {description: 'An earlier operator made its Pods, whose shape is kept.',
                        type: boolean}
                      copiesValues: {description: Its Pods read its own copies of Secrets and ConfigMaps.,
                        type: boolean}
                      shape: {description: 'The form of its Pods, which an upgrade of Koptan leaves as
                          it is.', type: integer}
                      url: {description: Where the app is published., type: string}
                      hosts:
                        description: Each host that it is published under.
                        items: {type: string}
                        type: array
                      architecture: {description: The processor that its Pods need., type: string}
                      databases:
                        additionalProperties:
                          properties:
                            engine: {description: The Database's engine., type: string}
                            secret: {description: The Secret with its address., type: string}
                            loginRevision: {description: Changes when the Database has a new password.,
                              type: string}
                          required: [engine, secret]
                          type: object
                        description: Each Database, by name.
                        type: object
                      singleNode: {description: One of its volumes mounts on one node at a time., type: boolean}
                      assignedGroup: {description: The platform chooses the group of its volumes., type: boolean}
                      pod:
                        properties:
                          restricted: {type: boolean, description: Meet the Pod Security level restricted.}
                          runAsUser: {minimum: 0, type: integer, description: 'The user id. Default: the
                              image''s.'}
                          serviceAccountName: {maxLength: 253, minLength: 1, type: string, description: 'A
                              labelled ServiceAccount, and its token.'}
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
                                tolerationSeconds: {type: integer, description: How long a NoExecute taint
                                    is tolerated.}
                              type: object
                            type: array
                            description: Taints that the Pods tolerate.
                          annotations:
                            additionalProperties: {type: string}
                            type: object
                            description: Annotations of each Pod.
                          serviceLinks: {type: boolean, description: Let Kubernetes add variables for
                              other Services.}
                        type: object
                        x-kubernetes-map-type: atomic
                        description: The admin's defaults for Pods.
                      resources:
                        properties:
                          cpuRequest: {description: The cores that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          cpuLimit: {description: The most cores that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          memoryRequest: {description: The memory that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          memoryLimit: {description: The most memory that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                        type: object
                        description: The admin's size, where it applies.
                      unsized: {description: Its size is left to the namespace's LimitRange., type: boolean}
                      proxy:
                        properties:
                          image: {description: HAProxy's image., type: string}
                          port: {description: Passes requests on to the app., maximum: 65535, minimum: 1,
                            type: integer}
                          gatePort: {description: 'Does so only after the password, and outside maintenance.',
                            maximum: 65535, minimum: 1, type: integer}
                          statsPort: {description: Serves its counters., maximum: 65535, minimum: 1, type: integer}
                          resources:
                            properties:
                              cpuRequest: {description: The cores that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              cpuLimit: {description: The most cores that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              memoryRequest: {description: The memory that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              memoryLimit: {description: The most memory that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                            type: object
                            description: Its size.
                        required: [image, port, gatePort, statsPort, resources]
                        type: object
                        description: The proxy in its web Pods.
                    type: object
                  since: {description: 'When it entered its stage, or took over.', format: date-time,
                    type: string}
                  asked:
                    properties:
                      answers:
                        description: Empty for an app that does not speak HTTP.
                        items:
                          properties:
                            path: {description: The path that was asked., type: string}
                            status: {description: The status that it answered., type: integer}
                            before: {description: 'What the release before answered, if this is wrong;
                                0 is unknown.', type: integer}
                          required: [path, status]
                          type: object
                        type: array
                      obstacle: {description: Why a path could not be asked., type: string}
                    type: object
                    x-kubernetes-map-type: atomic
                    description: What it answered to its checks.
                required: [release, revision, image, key, since]
                type: object
              candidate:
                properties:
                  release: {description: The release's number., type: integer}
                  revision: {description: The commit's full SHA., type: string}
                  image: {description: 'The image, by tag.', type: string}
                  digest: {description: The image's digest., type: string}
                  key: {description: A hash of the image and the settings., type: string}
                  pinned: {description: It began a rollback., type: boolean}
                  givenCause: {description: 'spec.cause, when it was made.', type: string}
                  environment:
                    description: What it took from its surroundings.
                    properties:
                      inherited: {description: 'An earlier operator made its Pods, whose shape is kept.',
                        type: boolean}
                      copiesValues: {description: Its Pods read its own copies of Secrets and ConfigMaps.,
                        type: boolean}
                      shape: {description: 'The form of its Pods, which an upgrade of Koptan leaves as
                          it is.', type: integer}
                      url: {description: Where the app is published., type: string}
                      hosts:
                        description: Each host that it is published under.
                        items: {type: string}
                        type: array
                      architecture: {description: The processor that its Pods need., type: string}
                      databases:
                        additionalProperties:
                          properties:
                            engine: {description: The Database's engine., type: string}
                            secret: {description: The Secret with its address., type: string}
                            loginRevision: {description: Changes when the Database has a new password.,
                              type: string}
                          required: [engine, secret]
                          type: object
                        description: Each Database, by name.
                        type: object
                      singleNode: {description: One of its volumes mounts on one node at a time., type: boolean}
                      assignedGroup: {description: The platform chooses the group of its volumes., type: boolean}
                      pod:
                        properties:
                          restricted: {type: boolean, description: Meet the Pod Security level restricted.}
                          runAsUser: {minimum: 0, type: integer, description: 'The user id. Default: the
                              image''s.'}
                          serviceAccountName: {maxLength: 253, minLength: 1, type: string, description: 'A
                              labelled ServiceAccount, and its token.'}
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
                                tolerationSeconds: {type: integer, description: How long a NoExecute taint
                                    is tolerated.}
                              type: object
                            type: array
                            description: Taints that the Pods tolerate.
                          annotations:
                            additionalProperties: {type: string}
                            type: object
                            description: Annotations of each Pod.
                          serviceLinks: {type: boolean, description: Let Kubernetes add variables for
                              other Services.}
                        type: object
                        x-kubernetes-map-type: atomic
                        description: The admin's defaults for Pods.
                      resources:
                        properties:
                          cpuRequest: {description: The cores that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          cpuLimit: {description: The most cores that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          memoryRequest: {description: The memory that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          memoryLimit: {description: The most memory that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                        type: object
                        description: The admin's size, where it applies.
                      unsized: {description: Its size is left to the namespace's LimitRange., type: boolean}
                      proxy:
                        properties:
                          image: {description: HAProxy's image., type: string}
                          port: {description: Passes requests on to the app., maximum: 65535, minimum: 1,
                            type: integer}
                          gatePort: {description: 'Does so only after the password, and outside maintenance.',
                            maximum: 65535, minimum: 1, type: integer}
                          statsPort: {description: Serves its counters., maximum: 65535, minimum: 1, type: integer}
                          resources:
                            properties:
                              cpuRequest: {description: The cores that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              cpuLimit: {description: The most cores that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              memoryRequest: {description: The memory that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              memoryLimit: {description: The most memory that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                            type: object
                            description: Its size.
                        required: [image, port, gatePort, statsPort, resources]
                        type: object
                        description: The proxy in its web Pods.
                    type: object
                  since: {description: 'When it entered its stage, or took over.', format: date-time,
                    type: string}
                  asked:
                    properties:
                      answers:
                        description: Empty for an app that does not speak HTTP.
                        items:
                          properties:
                            path: {description: The path that was asked., type: string}
                            status: {description: The status that it answered., type: integer}
                            before: {description: 'What the release before answered, if this is wrong;
                                0 is unknown.', type: integer}
                          required: [path, status]
                          type: object
                        type: array
                      obstacle: {description: Why a path could not be asked., type: string}
                    type: object
                    x-kubernetes-map-type: atomic
                    description: What it answered to its checks.
                  stage:
                    description: How far it has come.
                    enum: [Waiting, Rehearsing, Migrating, RollingOut, Failed]
                    type: string
                  job: {description: 'The Job of its release command, once that exists.', type: string}
                  reason: {description: 'Why it failed for good, as one word.', type: string}
                  failure: {description: 'The same, for people.', type: string}
                  details:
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
                    description: The same, as data.
                required: [release, revision, image, key, since, stage]
                type: object
                description: The release that is tried, or that failed.
              previous:
                description: Serves again if the serving one fails soon.
                properties:
                  release: {description: The release's number., type: integer}
                  revision: {description: The commit's full SHA., type: string}
                  image: {description: 'The image, by tag.', type: string}
                  digest: {description: The image's digest., type: string}
                  key: {description: A hash of the image and the settings., type: string}
                  pinned: {description: It began a rollback., type: boolean}
                  givenCause: {description: 'spec.cause, when it was made.', type: string}
                  environment:
                    description: What it took from its surroundings.
                    properties:
                      inherited: {description: 'An earlier operator made its Pods, whose shape is kept.',
                        type: boolean}
                      copiesValues: {description: Its Pods read its own copies of Secrets and ConfigMaps.,
                        type: boolean}
                      shape: {description: 'The form of its Pods, which an upgrade of Koptan leaves as
                          it is.', type: integer}
                      url: {description: Where the app is published., type: string}
                      hosts:
                        description: Each host that it is published under.
                        items: {type: string}
                        type: array
                      architecture: {description: The processor that its Pods need., type: string}
                      databases:
                        additionalProperties:
                          properties:
                            engine: {description: The Database's engine., type: string}
                            secret: {description: The Secret with its address., type: string}
                            loginRevision: {description: Changes when the Database has a new password.,
                              type: string}
                          required: [engine, secret]
                          type: object
                        description: Each Database, by name.
                        type: object
                      singleNode: {description: One of its volumes mounts on one node at a time., type: boolean}
                      assignedGroup: {description: The platform chooses the group of its volumes., type: boolean}
                      pod:
                        properties:
                          restricted: {type: boolean, description: Meet the Pod Security level restricted.}
                          runAsUser: {minimum: 0, type: integer, description: 'The user id. Default: the
                              image''s.'}
                          serviceAccountName: {maxLength: 253, minLength: 1, type: string, description: 'A
                              labelled ServiceAccount, and its token.'}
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
                                tolerationSeconds: {type: integer, description: How long a NoExecute taint
                                    is tolerated.}
                              type: object
                            type: array
                            description: Taints that the Pods tolerate.
                          annotations:
                            additionalProperties: {type: string}
                            type: object
                            description: Annotations of each Pod.
                          serviceLinks: {type: boolean, description: Let Kubernetes add variables for
                              other Services.}
                        type: object
                        x-kubernetes-map-type: atomic
                        description: The admin's defaults for Pods.
                      resources:
                        properties:
                          cpuRequest: {description: The cores that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          cpuLimit: {description: The most cores that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          memoryRequest: {description: The memory that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          memoryLimit: {description: The most memory that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                        type: object
                        description: The admin's size, where it applies.
                      unsized: {description: Its size is left to the namespace's LimitRange., type: boolean}
                      proxy:
                        properties:
                          image: {description: HAProxy's image., type: string}
                          port: {description: Passes requests on to the app., maximum: 65535, minimum: 1,
                            type: integer}
                          gatePort: {description: 'Does so only after the password, and outside maintenance.',
                            maximum: 65535, minimum: 1, type: integer}
                          statsPort: {description: Serves its counters., maximum: 65535, minimum: 1, type: integer}
                          resources:
                            properties:
                              cpuRequest: {description: The cores that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              cpuLimit: {description: The most cores that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              memoryRequest: {description: The memory that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              memoryLimit: {description: The most memory that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                            type: object
                            description: Its size.
                        required: [image, port, gatePort, statsPort, resources]
                        type: object
                        description: The proxy in its web Pods.
                    type: object
                  since: {description: 'When it entered its stage, or took over.', format: date-time,
                    type: string}
                  asked:
                    properties:
                      answers:
                        description: Empty for an app that does not speak HTTP.
                        items:
                          properties:
                            path: {description: The path that was asked., type: string}
                            status: {description: The status that it answered., type: integer}
                            before: {description: 'What the release before answered, if this is wrong;
                                0 is unknown.', type: integer}
                          required: [path, status]
                          type: object
                        type: array
                      obstacle: {description: Why a path could not be asked., type: string}
                    type: object
                    x-kubernetes-map-type: atomic
                    description: What it answered to its checks.
                required: [release, revision, image, key, since]
                type: object
              skipped:
                properties:
                  release: {description: The release's number., type: integer}
                  revision: {description: The commit's full SHA., type: string}
                  image: {description: 'The image, by tag.', type: string}
                  digest: {description: The image's digest., type: string}
                  key: {description: A hash of the image and the settings., type: string}
                  pinned: {description: It began a rollback., type: boolean}
                  givenCause: {description: 'spec.cause, when it was made.', type: string}
                  environment:
                    description: What it took from its surroundings.
                    properties:
                      inherited: {description: 'An earlier operator made its Pods, whose shape is kept.',
                        type: boolean}
                      copiesValues: {description: Its Pods read its own copies of Secrets and ConfigMaps.,
                        type: boolean}
                      shape: {description: 'The form of its Pods, which an upgrade of Koptan leaves as
                          it is.', type: integer}
                      url: {description: Where the app is published., type: string}
                      hosts:
                        description: Each host that it is published under.
                        items: {type: string}
                        type: array
                      architecture: {description: The processor that its Pods need., type: string}
                      databases:
                        additionalProperties:
                          properties:
                            engine: {description: The Database's engine., type: string}
                            secret: {description: The Secret with its address., type: string}
                            loginRevision: {description: Changes when the Database has a new password.,
                              type: string}
                          required: [engine, secret]
                          type: object
                        description: Each Database, by name.
                        type: object
                      singleNode: {description: One of its volumes mounts on one node at a time., type: boolean}
                      assignedGroup: {description: The platform chooses the group of its volumes., type: boolean}
                      pod:
                        properties:
                          restricted: {type: boolean, description: Meet the Pod Security level restricted.}
                          runAsUser: {minimum: 0, type: integer, description: 'The user id. Default: the
                              image''s.'}
                          serviceAccountName: {maxLength: 253, minLength: 1, type: string, description: 'A
                              labelled ServiceAccount, and its token.'}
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
                                tolerationSeconds: {type: integer, description: How long a NoExecute taint
                                    is tolerated.}
                              type: object
                            type: array
                            description: Taints that the Pods tolerate.
                          annotations:
                            additionalProperties: {type: string}
                            type: object
                            description: Annotations of each Pod.
                          serviceLinks: {type: boolean, description: Let Kubernetes add variables for
                              other Services.}
                        type: object
                        x-kubernetes-map-type: atomic
                        description: The admin's defaults for Pods.
                      resources:
                        properties:
                          cpuRequest: {description: The cores that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          cpuLimit: {description: The most cores that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          memoryRequest: {description: The memory that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                          memoryLimit: {description: The most memory that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                            x-kubernetes-int-or-string: true}
                        type: object
                        description: The admin's size, where it applies.
                      unsized: {description: Its size is left to the namespace's LimitRange., type: boolean}
                      proxy:
                        properties:
                          image: {description: HAProxy's image., type: string}
                          port: {description: Passes requests on to the app., maximum: 65535, minimum: 1,
                            type: integer}
                          gatePort: {description: 'Does so only after the password, and outside maintenance.',
                            maximum: 65535, minimum: 1, type: integer}
                          statsPort: {description: Serves its counters., maximum: 65535, minimum: 1, type: integer}
                          resources:
                            properties:
                              cpuRequest: {description: The cores that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              cpuLimit: {description: The most cores that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              memoryRequest: {description: The memory that each Pod reserves., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                              memoryLimit: {description: The most memory that it uses., pattern: '^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$',
                                x-kubernetes-int-or-string: true}
                            type: object
                            description: Its size.
                        required: [image, port, gatePort, statsPort, resources]
                        type: object
                        description: The proxy in its web Pods.
                    type: object
                  since: {description: 'When it entered its stage, or took over.', format: date-time,
                    type: string}
                  asked:
                    properties:
                      answers:
                        description: Empty for an app that does not speak HTTP.
                        items:
                          properties:
                            path: {description: The path that was asked., type: string}
                            status: {description: The status that it answered., type: integer}
                            before: {description: 'What the release before answered, if this is wrong;
                                0 is unknown.', type: integer}
                          required: [path, status]
                          type: object
                        type: array
                      obstacle: {description: Why a path could not be asked., type: string}
                    type: object
                    x-kubernetes-map-type: atomic
                    description: What it answered to its checks.
                  stage:
                    description: How far it has come.
                    enum: [Waiting, Rehearsing, Migrating, RollingOut, Failed]
                    type: string
                  job: {description: 'The Job of its release command, once that exists.', type: string}
                  reason: {description: 'Why it failed for good, as one word.', type: string}
                  failure: {description: 'The same, for people.', type: string}
                  details:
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
                    description: The same, as data.
                required: [release, revision, image, key, since, stage]
                type: object
                description: A failed release that the spec still asks for, and that later ones have passed
                  over.
              traffic:
                description: What the serving release's error rate has led to.
                properties:
                  release: {description: The release that this is about., type: integer}
                  trial:
                    properties:
                      since: {description: When it began., format: date-time, type: string}
                      seen:
                        properties:
                          requests: {description: How many requests were counted., type: integer}
                          errors: {description: How many of them got 5xx., type: integer}
                        type: object
                        description: The figures that called for it.
                      early: {description: The release failed from its start., type: boolean}
                    required: [since]
                    type: object
                    description: Its comparison with the release before, while that runs.
                  trials: {description: How many comparisons have cleared it., type: integer}
                  clearedAt: {format: date-time, type: string, description: When the last of those ended.}
                  lasting:
                    properties:
                      requests: {description: How many requests were counted., type: integer}
                      errors: {description: How many of them got 5xx., type: integer}
                    type: object
                    description: An error rate that lasts, as it was first seen.
                  obstacle: {description: Why its counts could not be read during its watch., type: string}
                required: [release]
                type: object
                x-kubernetes-map-type: atomic
              answered:
                description: The request that the newest release answers.
                properties:
                  image: {description: 'The image, by digest.', type: string}
                  settings: {description: A hash of its effective settings., type: string}
                  values: {description: A hash of the keys of its values., type: string}
                  restart: {description: spec.restart., type: string}
                  retry: {description: spec.retry., type: string}
                  rollback: {description: What a rollback points to., type: string}
                  asker: {description: The token of spec.asker., type: string}
                  heldBack:
                    additionalProperties: {type: string}
                    description: Each part of the spec that a rollback sets aside, with its hash at that
                      time.
                    type: object
                type: object
              releases:
                description: The history, newest first.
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
              reported:
                description: The failures that last, and have had their event.
                items: {type: string}
                type: array
              hasValues: {description: 'Copies of values are kept, in the Secret <name>-values.', type: boolean}
              hasBudgets: {description: 'A process has several Pods, so a disruption budget is due.',
                type: boolean}
              guardsCommand: {description: A release command may have a disruption budget., type: boolean}
              latestRevision: {description: The commit of the newest release., type: string}
              latestImage: {description: 'Its image, by tag.', type: string}
              latestDigest: {description: That image's digest., type: string}
              availableReplicas: {description: How many web Pods serve., type: integer}
              url: {description: Where the app is published., type: string}
              proxyFiles: {description: 'A hash of the proxy''s files, in the Secret <name>-proxy.', type: string}
              prometheusURL: {description: 'The admin''s Prometheus, if the app''s requests are counted.',
                type: string}
              routeKind: {description: 'Ingress or HTTPRoute: what publishes it.', type: string}
              hosts:
                description: The hosts that it holds, each with its path.
                items: {type: string}
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
            description: What Koptan last saw.
