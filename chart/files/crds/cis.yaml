# `make generate` writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cis.koptan.felukka.org
  annotations: {helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: 'Delete=false,Prune=false'}
spec:
  group: koptan.felukka.org
  names:
    kind: CI
    listKind: CIList
    plural: cis
    singular: ci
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
    - {name: Builds, type: integer, jsonPath: .status.buildCount}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: The builds of one Service. Koptan writes it.
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            properties:
              service:
                properties:
                  name: {description: 'The object''s name, in the same namespace.', maxLength: 253, minLength: 1,
                    type: string}
                required: [name]
                type: object
                description: The Service that this builds.
              source:
                properties:
                  repo:
                    description: The repository's URL.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - {message: 'must be an https, http, ssh or git URL with a host and a path, or git@host:path,
                        with no password (put that in secretRef)', rule: 'self.matches(r"^((https?|ssh|git)://([^/@:\s]+@)?[^-/@\s][^/@\s]*/+|[\w.][-\w.]*@\w[-\w.]*:/*)[^-/\s]\S*$")'}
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
                required: [repo]
                type: object
                x-kubernetes-validations:
                - {message: 'secretRef needs an https or ssh repo: a token is never sent in the clear',
                  rule: '!has(self.secretRef) || !has(self.repo) || !self.repo.matches(''^(http|git)://'')'}
                description: The repository.
              revision:
                description: The full SHA of the commit to build.
                maxLength: 250
                type: string
                x-kubernetes-validations:
                - {message: 'must be a branch, a tag or a full commit SHA', rule: '!self.matches(r"^[-/]|[\x00-\x20\x7f~^:?*\[\\]|\.\.|//|@\{|[/.]$")'}
              branch: {type: string, description: 'The ref that is followed, for checks; empty for HEAD.'}
              commit:
                properties:
                  subject: {description: The first line of the commit's message., type: string}
                  author: {description: The name of its author., type: string}
                type: object
                description: That commit, for messages.
              commands:
                additionalProperties: {type: string}
                description: Its Procfile's lines, by name.
                type: object
                x-kubernetes-map-type: atomic
              contentKey: {description: A hash of the files that the build depends on., type: string}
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
              language: {description: 'The stack, or dockerfile.', type: string}
              dockerfileConfigMap: {description: The ConfigMap that holds the Dockerfile., type: string}
              contextDir:
                description: The folder to build.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - {message: 'must be a path inside the repository, such as services/api: no ''..'' or
                    ''\''', rule: '!self.matches(r"(^|/)\.\.(/|$)|[\\\x00-\x1f]")'}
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
                type: object
                description: The Service's build options.
                x-kubernetes-map-type: atomic
              rebuild: {description: Any change builds the same commit again., type: string}
              baseImages: {type: string, description: A hash of the FROM images; a change builds again.}
              architecture: {description: The processor that the Service's nodeSelector names., type: string}
              plugins:
                description: The plugins to run, in order.
                items:
                  properties:
                    name: {description: 'The object''s name, in the same namespace.', maxLength: 253,
                      minLength: 1, type: string}
                    generation: {default: 0, description: The plugin's generation; a new one rebuilds.,
                      type: integer}
                  required: [name]
                  type: object
                type: array
              extraSteps:
                description: Containers that run after the clone.
                items:
                  properties:
                    name: {description: The container's name., type: string}
                  required: [name]
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            required: [service]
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
                enum: [Idle, Resolving, Building, Succeeded, Failed]
                type: string
                description: The state of the build that the spec asks for.
              message: {description: What is happening; on failure the step and the end of its log., type: string}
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
                description: What went wrong, while the phase is Failed.
              latestRevision: {description: The commit of the last success., type: string}
              latestImage: {description: 'The image of the last success, by tag.', type: string}
              latestDigest: {description: That image's digest., type: string}
              latestCommit:
                properties:
                  subject: {description: The first line of the commit's message., type: string}
                  author: {description: The name of its author., type: string}
                type: object
                description: That commit, for messages.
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
                description: The last success, whole.
              buildCount: {description: How many builds have started., type: integer}
              lastBuildTime: {format: date-time, type: string, description: When the last build ended.}
              buildPod: {description: 'The newest build''s Pod, if it had one.', type: string}
              buildingRevision: {description: The commit being built., type: string}
              queuePosition: {description: 'The build''s place in the queue, from 1.', type: integer}
              pluginResults:
                description: Each plugin's result.
                items:
                  properties:
                    name: {description: The plugin., type: string}
                    phase:
                      description: Its state.
                      enum: [Pending, Running, Succeeded, Failed]
                      type: string
                    message: {description: 'Why it failed, or why it can''t start.', type: string}
                  required: [name, phase]
                  type: object
                type: array
              attempt:
                properties:
                  key: {description: A hash of all that decides the image., type: string}
                  revision: {description: The commit's full SHA., type: string}
                  image: {description: 'The image, by tag.', type: string}
                  rebuild: {description: The value of spec.rebuild that it is for., type: string}
                  cause:
                    description: Why it is built.
                    enum: [Commit, Settings, Check, BaseImage, Manual]
                    type: string
                  architecture: {description: 'The processor that its build was tied to, if any.', type: string}
                  commit:
                    properties:
                      subject: {description: The first line of the commit's message., type: string}
                      author: {description: The name of its author., type: string}
                    type: object
                    description: That commit, for messages.
                  commands:
                    additionalProperties: {type: string}
                    description: Its Procfile's lines, by name.
                    type: object
                  stage:
                    description: How far it has come.
                    enum: [Building, Uploading, Publishing, Failed]
                    type: string
                  state:
                    description: Running in every stage but Failed.
                    enum: [Running, Failed]
                    type: string
                  startedAt: {description: When its Pod was created., format: date-time, type: string}
                  timeoutSeconds: {description: How long it may take., type: integer}
                  circumstances: {description: A hash of Secrets and settings; a change retries a failure.,
                    type: string}
                  failures: {description: How often this build has failed., type: integer}
                  reason: {description: 'The cause of the failure, as one word.', type: string}
                  message: {description: 'The cause of the failure, for people.', type: string}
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
                    description: That cause, as data.
                  pushed:
                    properties:
                      digest: {description: The image's digest., type: string}
                      facts:
                        properties:
                          user: {description: The user that the image runs as., type: string}
                          ports:
                            description: The TCP ports that the image exposes.
                            items: {type: integer}
                            type: array
                          architecture: {description: The only processor that the image runs on., type: string}
                          hasShell: {description: Whether the image has /bin/sh., type: boolean}
                        type: object
                        description: What the image says of itself.
                      bases:
                        additionalProperties: {type: string}
                        type: object
                        description: The digest of each FROM image, by name.
                      recipe: {description: 'A hash of its inputs but the commit, if its layers may be
                          reused.', type: string}
                      madeFrom: {description: The image whose layers the fast path reused for it., type: string}
                      layerCache: {description: The digest of the layer cache that its build left., type: string}
                      key: {description: A hash of all that decides the image., type: string}
                      revision: {description: The commit's full SHA., type: string}
                      image: {description: 'The image, by tag.', type: string}
                      rebuild: {description: The value of spec.rebuild that it is for., type: string}
                      cause:
                        description: Why it is built.
                        enum: [Commit, Settings, Check, BaseImage, Manual]
                        type: string
                      architecture: {description: 'The processor that its build was tied to, if any.',
                        type: string}
                      pluginResults:
                        description: Each plugin's result.
                        items:
                          properties:
                            name: {description: The plugin., type: string}
                            phase:
                              description: Its state.
                              enum: [Pending, Running, Succeeded, Failed]
                              type: string
                            message: {description: 'Why it failed, or why it can''t start.', type: string}
                          required: [name, phase]
                          type: object
                        type: array
                    required: [key, revision, image]
                    type: object
                    description: The image that is being checked and signed.
                  retryAt: {format: date-time, type: string, description: When a failure that may pass
                      is tried again.}
                required: [key, revision, image, startedAt, timeoutSeconds]
                type: object
                description: The build that is running, or that failed.
              inputs:
                properties:
                  revision: {description: The commit's full SHA., type: string}
                  checks: {description: A hash of the plugins and extra steps., type: string}
                  baseImages: {description: The value of spec.baseImages., type: string}
                  rebuild: {description: The value of spec.rebuild., type: string}
                required: [revision]
                type: object
                description: Those of the newest build, to explain the next.
              images:
                description: The newest images first; going back reuses one.
                items:
                  properties:
                    digest: {description: The image's digest., type: string}
                    facts:
                      properties:
                        user: {description: The user that the image runs as., type: string}
                        ports:
                          description: The TCP ports that the image exposes.
                          items: {type: integer}
                          type: array
                        architecture: {description: The only processor that the image runs on., type: string}
                        hasShell: {description: Whether the image has /bin/sh., type: boolean}
                      type: object
                      description: What the image says of itself.
                    bases:
                      additionalProperties: {type: string}
                      type: object
                      description: The digest of each FROM image, by name.
                    recipe: {description: 'A hash of its inputs but the commit, if its layers may be reused.',
                      type: string}
                    madeFrom: {description: The image whose layers the fast path reused for it., type: string}
                    layerCache: {description: The digest of the layer cache that its build left., type: string}
                    key: {description: A hash of all that decides the image., type: string}
                    revision: {description: The commit's full SHA., type: string}
                    image: {description: 'The image, by tag.', type: string}
                    rebuild: {description: The value of spec.rebuild that it is for., type: string}
                    cause:
                      description: Why it is built.
                      enum: [Commit, Settings, Check, BaseImage, Manual]
                      type: string
                    architecture: {description: 'The processor that its build was tied to, if any.', type: string}
                    pluginResults:
                      description: Each plugin's result.
                      items:
                        properties:
                          name: {description: The plugin., type: string}
                          phase:
                            description: Its state.
                            enum: [Pending, Running, Succeeded, Failed]
                            type: string
                          message: {description: 'Why it failed, or why it can''t start.', type: string}
                        required: [name, phase]
                        type: object
                      type: array
                  required: [key, revision, image]
                  type: object
                type: array
              isRestored: {description: The registry is yet to be asked for the restored image., type: boolean}
              cacheClaim: {description: The claim that holds buildah's storage., type: string}
              cachePausedUntil: {format: date-time, type: string, description: 'Builds go without a claim,
                  as one did not come.'}
            type: object
            description: What Koptan last saw.
