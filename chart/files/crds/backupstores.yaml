# `make generate` writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backupstores.koptan.felukka.org
  annotations: {helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: 'Delete=false,Prune=false'}
spec:
  group: koptan.felukka.org
  names:
    kind: BackupStore
    listKind: BackupStoreList
    plural: backupstores
    singular: backupstore
    categories: [koptan]
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: BackedUp, type: string, jsonPath: '.status.conditions[?(@.type=="BackedUp")].status'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        description: 'A place that its namespace is copied to: outside the cluster, unless it is inCluster.'
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            properties:
              secretName: {default: koptan-backups, description: 'The Secret with restic''s variables,
                  as `koptan backup setup` makes it.', maxLength: 253, minLength: 1, type: string}
              interval:
                default: 1h
                description: How often everything is copied.
                maxLength: 20
                type: string
                x-kubernetes-validations:
                - {message: 'must be a duration such as 45s, 5m or 7d', rule: 'self.matches(r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$")'}
              keepDays: {default: 7, description: How many days a copy stays., maximum: 3650, minimum: 1,
                type: integer}
              inCluster: {description: 'Copy only the volumes, each to a claim beside it.', type: boolean}
              continues:
                description: The writer whose copies the namespace was restored from.
                maxLength: 8
                type: string
                x-kubernetes-validations:
                - {message: must be the ID of a writer, rule: 'self.matches(r"^[0-9a-f]*$")'}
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
              message: {description: 'What is happening, or what went wrong.', type: string}
              image: {description: The image that reads the store., type: string}
              tasks:
                description: Each copy and drill, and the store's upkeep.
                items:
                  properties:
                    name: {description: 'objects, database/NAME, log/NAME, volume/CLAIM, drill/NAME, check
                        or tidy.', type: string}
                    succeededAt: {format: date-time, type: string, description: When its last good run
                        began.}
                    triedAt: {format: date-time, type: string, description: When its last run began.}
                    goneAt: {format: date-time, type: string, description: Since when its data no longer
                        exists.}
                    found: {description: What its last good run reported., type: string}
                    omission: {description: 'What its last good run had to leave out, and the cure.',
                      type: string}
                    failure: {description: Why its last run failed., type: string}
                    job: {description: The Job of its last run., type: string}
                    occasion: {description: A hash of what called for that run., type: string}
                  required: [name]
                  type: object
                type: array
                x-kubernetes-list-map-keys: [name]
                x-kubernetes-list-type: map
            type: object
            description: What Koptan last saw.
