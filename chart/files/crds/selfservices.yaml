# `make generate` writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: selfservices.koptan.felukka.org
  annotations: {helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: 'Delete=false,Prune=false'}
spec:
  group: koptan.felukka.org
  names:
    kind: SelfService
    listKind: SelfServiceList
    plural: selfservices
    singular: selfservice
    categories: [koptan]
    shortNames: [kss]
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Phase, type: string, jsonPath: .status.phase}
    - {name: Repository, type: string, jsonPath: .status.repoURL}
    - {name: Model, type: string, jsonPath: .spec.ai.model}
    - {name: Service, type: string, jsonPath: .status.serviceRef}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: A repository that an AI agent changes from prompts, and that Koptan deploys.
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            properties:
              repo:
                properties:
                  existing:
                    properties:
                      url:
                        description: An https repository, perhaps empty.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - {message: must be an https URL with no password, rule: 'self.matches(r"^https://[^/@\s]+(/\S*)?$")'}
                      secretRef:
                        properties:
                          name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                            type: string}
                          key: {default: token, description: The key that holds the token., maxLength: 253,
                            minLength: 1, type: string}
                        required: [name]
                        type: object
                        description: A labelled Secret with a token that may push.
                      provider:
                        enum: [github, gitlab, gitea]
                        type: string
                        description: The forge, for review. Needed unless the host is a public forge.
                      baseURL:
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - {message: must be an https URL with no password, rule: 'self.matches(r"^https://[^/@\s]+(/\S*)?$")'}
                        description: 'Its API. Default: from the repository''s host.'
                    required: [url]
                    type: object
                    description: Use this repository.
                  create:
                    properties:
                      provider:
                        description: The forge.
                        enum: [github, gitlab]
                        type: string
                      owner: {description: 'The user, organisation or group. Default: the token''s account.',
                        type: string}
                      name: {description: 'The repository''s name. Default: the SelfService''s.', type: string}
                      private: {default: true, description: Whether it is private., type: boolean}
                      baseURL:
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - {message: must be an https URL with no password, rule: 'self.matches(r"^https://[^/@\s]+(/\S*)?$")'}
                        description: The API of a forge that you host.
                      tokenSecretRef:
                        properties:
                          name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                            type: string}
                          key: {default: token, description: The key that holds the token., maxLength: 253,
                            minLength: 1, type: string}
                        required: [name]
                        type: object
                        description: A labelled Secret with a token that may create it.
                    required: [provider, tokenSecretRef]
                    type: object
                    description: Create a repository, unless it exists.
                type: object
                x-kubernetes-validations:
                - {message: give exactly one of existing and create, rule: has(self.existing) != has(self.create)}
                description: The repository that the agent works in.
              branch:
                default: main
                description: The branch that it changes, and that is deployed.
                maxLength: 250
                minLength: 1
                type: string
                x-kubernetes-validations:
                - {message: 'must be a branch, a tag or a full commit SHA', rule: '!self.matches(r"^[-/]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|@\{|[/.]$")'}
              ai:
                properties:
                  provider:
                    description: The model's API.
                    enum: [anthropic, openai-compatible]
                    type: string
                  model: {description: The model's name., minLength: 1, type: string}
                  baseURL:
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - {message: must be an http or https URL with no password, rule: 'self.matches(r"^https?://[^/@\s]+(/\S*)?$")'}
                    description: The API's address.
                  apiKeySecretRef:
                    properties:
                      name: {description: A Secret in the same namespace., maxLength: 253, minLength: 1,
                        type: string}
                      key: {description: The key in that Secret., maxLength: 253, minLength: 1, type: string}
                    required: [name, key]
                    type: object
                    description: A labelled Secret with the API key.
                  tools: {default: true, description: 'Whether it can call tools; if not, it is asked
                      for a plan.', type: boolean}
                  maxSteps: {maximum: 500, minimum: 1, type: integer, description: 'Model calls in one
                      run. Default: 40.'}
                  maxTokens: {minimum: 1, type: integer, description: 'The longest answer. Default: by
                      provider.'}
                  contextChars: {minimum: 4000, type: integer, description: 'The most characters sent
                      in one call. Default: 300000.'}
                required: [provider, model]
                type: object
                x-kubernetes-validations:
                - {message: baseURL is required with provider openai-compatible, rule: self.provider !=
                    'openai-compatible' || has(self.baseURL)}
                - {message: apiKeySecretRef is required with provider anthropic, rule: self.provider !=
                    'anthropic' || has(self.apiKeySecretRef)}
                description: The model.
              service:
                description: Passed to the Service of the same name.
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
                        port: {description: 'The number, both in the Pod and at the app''s address in
                            the cluster.', maximum: 65535, minimum: 1, type: integer}
                        protocol:
                          default: tcp
                          description: h2c is gRPC, or HTTP/2 with no TLS.
                          enum: [tcp, http, h2c]
                          type: string
                      required: [name, port]
                      type: object
                      x-kubernetes-validations:
                      - {message: 80 and the name http lead to `port` already, rule: self.port != 80 &&
                          self.name != 'http'}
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
                          - {message: 'web, release, run and cron-* are taken: set the web process with
                              command and replicas', rule: '!(self in [''web'', ''release'', ''run''])
                              && !self.startsWith(''cron-'')'}
                        command: {description: 'What it runs. Default: the Procfile''s line, at each commit.',
                          maxLength: 4096, type: string}
                        replicas: {default: 1, description: How many Pods run it., maximum: 2147483647,
                          minimum: 0, type: integer}
                        graceSeconds: {default: 30, description: How long it has to end after SIGTERM.,
                          maximum: 86400, minimum: 0, type: integer}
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
                      rehearse: {description: 'Run it on a copy of the data first, and try the serving
                          release on the result.', type: boolean}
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
                          - {message: 'must be five fields, such as ''0 3 * * *'': minute (0-59), hour
                              (0-23), day (1-31), month (1-12) and weekday (0-6, from Sunday); or @hourly,
                              @daily, @weekly or @monthly', rule: 'self.matches(r"^(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/0*[1-9][0-9]?)?(,([*?]|([0-5]?[0-9])(-([0-5]?[0-9]))?)(/0*[1-9][0-9]?)?)*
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
                          enum: [url, jdbc, dotnet, postgres, asyncpg, psycopg, psycopg2, pg8000, go,
                            mysql2, trilogy, pymysql]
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
                        secret: {maxLength: 253, minLength: 1, type: string, description: Mount the keys
                            of a labelled Secret as files.}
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
                      serviceLinks: {type: boolean, description: Let Kubernetes add variables for other
                          Services.}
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
                    description: Where the image goes.
                  replicas: {default: 1, description: How many Pods run the app., maximum: 2147483647,
                    minimum: 0, type: integer}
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
                      ingressClassName: {maxLength: 253, minLength: 1, type: string, description: 'The
                          Ingress class. Default: the operator''s.'}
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
                      proxy: {type: boolean, description: Set it to false to run the app with no proxy
                          beside it.}
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - {message: 'give gateway or ingressClassName, not both', rule: '!has(self.gateway)
                        || !has(self.ingressClassName)'}
                    - {message: 'password and redirectFrom need the proxy; remove proxy: false', rule: '!has(self.proxy)
                        || self.proxy || !(has(self.password) || (has(self.redirectFrom) && size(self.redirectFrom)
                        > 0))'}
                    - {message: a host can't both serve the app and redirect to it; take it out of redirectFrom,
                      rule: '!has(self.redirectFrom) || self.redirectFrom.all(one, !(has(self.host) &&
                        one == self.host) && !(has(self.hosts) && one in self.hosts))'}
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
                      startupSeconds: {default: 120, description: How long the app may take to start.,
                        maximum: 3600, minimum: 1, type: integer}
                      periodSeconds: {default: 10, description: The time between checks., maximum: 3600,
                        minimum: 1, type: integer}
                      timeoutSeconds: {default: 3, description: How long one check may take., maximum: 600,
                        minimum: 1, type: integer}
                    type: object
                    description: 'HTTP probes. Default: a TCP check.'
                  rollout:
                    properties:
                      watchSeconds: {default: 300, description: A release that fails this soon after it
                          took over gives way to the one before; 0 is off., maximum: 86400, minimum: 0,
                        type: integer}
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
                            status: {maximum: 599, minimum: 200, type: integer, description: 'The status
                                to expect. Default: 200 to 399.'}
                          required: [path]
                          type: object
                        maxItems: 16
                        type: array
                      maxErrorRate: {default: 0.05, description: A higher share of 5xx answers counts
                          against a release; 1 is off., maximum: 1, minimum: 0, type: number}
                      onSecretChange: {default: true, description: Make a release when a value changes
                          in a Secret or ConfigMap that the app uses., type: boolean}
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
                        description: 'A labelled token that may comment. Default: that of commitStatus,
                          or secretRef.'
                      max: {default: 5, description: The most previews at once; further requests wait.
                          0 is off., maximum: 100, minimum: 0, type: integer}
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
                                    name: {description: A Secret in the same namespace., maxLength: 253,
                                      minLength: 1, type: string}
                                    key: {description: The key in that Secret., maxLength: 253, minLength: 1,
                                      type: string}
                                    optional: {type: boolean, description: Whether the object or key may
                                        be absent.}
                                  required: [name, key]
                                  type: object
                                  description: A key of a labelled Secret.
                                configMapKeyRef:
                                  properties:
                                    name: {description: A Secret in the same namespace., maxLength: 253,
                                      minLength: 1, type: string}
                                    key: {description: The key in that Secret., maxLength: 253, minLength: 1,
                                      type: string}
                                    optional: {type: boolean, description: Whether the object or key may
                                        be absent.}
                                  required: [name, key]
                                  type: object
                                  description: A key of a ConfigMap.
                                fieldRef:
                                  properties:
                                    fieldPath: {description: 'A field of the Pod, such as metadata.name.',
                                      type: string}
                                    apiVersion: {type: string, description: The version that fieldPath
                                        is written in.}
                                  required: [fieldPath]
                                  type: object
                                  description: A field of the Pod.
                                resourceFieldRef:
                                  properties:
                                    resource: {description: 'A resource, such as limits.memory.', type: string}
                                    containerName: {type: string, description: The container; by default
                                        this one.}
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
                          - {message: 'give value or valueFrom, not both', rule: '!has(self.valueFrom)
                              || !has(self.value) || self.value == '''''}
                        maxItems: 1000
                        type: array
                      seed: {description: 'Runs once in each preview, when its first release serves.',
                        maxLength: 4096, type: string}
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
                          credentialsSecret: {description: 'A labelled dockerconfigjson Secret: pulls
                              FROM images, pushes, and pulls the app.', type: string}
                          sbom: {type: boolean, description: 'Attach a list of the image''s packages,
                              made by syft.'}
                          signing:
                            properties:
                              keySecret: {description: A labelled Secret with cosign.key and cosign.password.,
                                maxLength: 253, minLength: 1, type: string}
                            required: [keySecret]
                            type: object
                            description: 'Sign the image and its provenance with cosign. Default: the
                              admin''s key, if any.'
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
                  discardLocalData: {description: The SQLite files and uploads that the app keeps on no
                      volume may go at each release., type: boolean}
                type: object
              allowCommands: {description: Let the model run commands in the agent's Pod., type: boolean}
              review: {description: 'Open a pull request for each run, in place of a push.', type: boolean}
              suspend: {description: Scale the agent to 0., type: boolean}
              agentImage: {description: 'The agent''s image. Default: the operator''s.', type: string}
            required: [repo, ai]
            type: object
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
              phase:
                enum: [Provisioning, Ready, Failed]
                type: string
                description: The state.
              message: {description: 'What is happening, or what went wrong.', type: string}
              repoURL: {description: The repository's clone URL., type: string}
              agentService: {description: The core Service in front of the agent., type: string}
              serviceRef: {description: The Koptan Service that deploys the repository., type: string}
              previewsSince: {format: date-time, type: string, description: From when its review runs
                  get previews.}
            type: object
            description: What Koptan last saw.
        x-kubernetes-validations:
        - {rule: 'oldSelf.hasValue() || (size(self.metadata.name) <= 57 && self.metadata.name.matches(''^[a-z]([-a-z0-9]*[a-z0-9])?$''))',
          optionalOldSelf: true, message: 'metadata.name must start with a letter, hold only lower-case
            letters, digits and ''-'', and have at most 57 characters'}
