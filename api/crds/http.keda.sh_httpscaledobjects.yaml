---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: httpscaledobjects.http.keda.sh
spec:
  group: http.keda.sh
  names:
    kind: HTTPScaledObject
    listKind: HTTPScaledObjectList
    plural: httpscaledobjects
    shortNames:
    - httpso
    singular: httpscaledobject
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.hosts
      name: Hosts
      type: string
    - jsonPath: .status.targetWorkload
      name: TargetWorkload
      priority: 1
      type: string
    - jsonPath: .status.targetService
      name: TargetService
      type: string
    - jsonPath: .spec.replicas.min
      name: MinReplicas
      priority: 1
      type: integer
    - jsonPath: .spec.replicas.max
      name: MaxReplicas
      priority: 1
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          HTTPScaledObject sends matching requests to a Service, holds them while it
          wakes, and has KEDA scale the workload behind it, down to zero.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Which requests the route takes, and how its workload scales.
            properties:
              coldStartTimeoutFailoverRef:
                description: A Service that takes the requests that waited in vain.
                properties:
                  port:
                    description: The Service's port number, not the container's. Set
                      this or portName.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  portName:
                    description: The name of the Service's port. Set this or port.
                    minLength: 1
                    type: string
                  service:
                    description: The Service's name.
                    minLength: 1
                    type: string
                  timeoutSeconds:
                    default: 30
                    description: Seconds that a request waits before it goes there.
                      Above 0, it overrides timeouts.conditionWait.
                    format: int32
                    type: integer
                required:
                - service
                type: object
                x-kubernetes-validations:
                - message: set exactly one of port and portName
                  rule: has(self.port) != has(self.portName)
              dependsOn:
                description: Routes of this namespace that wake with this one and
                  stay awake while it is.
                items:
                  description: Dependency names a route that wakes with this one.
                  properties:
                    name:
                      description: The name of an HTTPScaledObject or InterceptorRoute
                        in this namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                    wait:
                      description: Hold requests until that route has a ready pod
                        too.
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              headers:
                description: Headers that the request must have.
                items:
                  description: HeaderMatch requires a request header.
                  properties:
                    name:
                      description: The header's name, in any case.
                      minLength: 1
                      type: string
                    value:
                      description: The exact value of one of the header's lines. Without
                        it, the header only has to be present.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              host:
                description: The older form of hosts, for a single name.
                type: string
              hosts:
                description: Host names, each exact or a wildcard such as *.example.com.
                  None means any host.
                items:
                  type: string
                type: array
              initialCooldownPeriod:
                description: Seconds after the ScaledObject's creation during which
                  the workload does not go to zero.
                format: int32
                minimum: 0
                type: integer
              maxConcurrencyPerPod:
                description: The most requests that one pod gets at a time. The excess
                  waits in order and counts as demand. Unset means no cap.
                format: int32
                minimum: 1
                type: integer
              pathPrefixes:
                description: 'Path prefixes of whole segments: /api takes /api/x but
                  not /apix. None means any path.'
                items:
                  type: string
                type: array
              replicas:
                description: The bounds of the replica count.
                properties:
                  max:
                    description: The most replicas. Unset means 100.
                    format: int32
                    minimum: 1
                    type: integer
                  min:
                    description: The fewest replicas. Unset means 0.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: min must not be above max (100 unless set)
                  optionalOldSelf: true
                  rule: '!has(self.min) || self.min <= (has(self.max) ? self.max :
                    100) || oldSelf.hasValue() && oldSelf.value() == self'
              scaleTargetRef:
                description: The workload to scale, and the Service that leads to
                  its pods.
                properties:
                  apiVersion:
                    description: The workload's API version. Unset means apps/v1.
                    type: string
                  deployment:
                    description: The older form of name, for a Deployment.
                    type: string
                  kind:
                    description: The workload's kind, which must have a scale subresource.
                      Unset means Deployment.
                    type: string
                  name:
                    description: The workload's name. It may be left out only if you
                      write the ScaledObject yourself.
                    type: string
                  port:
                    description: The Service's port number, not the container's. Set
                      this or portName.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  portName:
                    description: The name of the Service's port. Set this or port.
                    minLength: 1
                    type: string
                  service:
                    description: The Service's name.
                    minLength: 1
                    type: string
                required:
                - service
                type: object
                x-kubernetes-validations:
                - message: 'set name or deployment, not both: remove deployment'
                  optionalOldSelf: true
                  rule: '!has(self.name) || size(self.name) == 0 || !has(self.deployment)
                    || size(self.deployment) == 0 || oldSelf.hasValue() && oldSelf.value()
                    == self'
                - message: set exactly one of port and portName
                  rule: has(self.port) != has(self.portName)
              scaledObject:
                description: More settings for the generated ScaledObject.
                properties:
                  behavior:
                    description: The scale-up and scale-down behaviour of the HorizontalPodAutoscaler,
                      in its own format but without tolerance.
                    properties:
                      scaleDown:
                        description: The rules for removing replicas, down to one.
                        properties:
                          policies:
                            description: Limits on the rate of change. Unset means
                              the HorizontalPodAutoscaler's.
                            items:
                              description: ScalingPolicy is one limit on the rate
                                of change.
                              properties:
                                periodSeconds:
                                  description: The period, in seconds.
                                  format: int32
                                  maximum: 1800
                                  minimum: 1
                                  type: integer
                                type:
                                  description: The unit of the value.
                                  enum:
                                  - Pods
                                  - Percent
                                  type: string
                                value:
                                  description: The most change that is allowed within
                                    the period.
                                  format: int32
                                  minimum: 1
                                  type: integer
                              required:
                              - periodSeconds
                              - type
                              - value
                              type: object
                            maxItems: 100
                            type: array
                            x-kubernetes-list-type: atomic
                          selectPolicy:
                            description: Whether the policy that allows the most or
                              the least change applies, or none is allowed. Unset
                              means Max.
                            enum:
                            - Max
                            - Min
                            - Disabled
                            type: string
                          stabilizationWindowSeconds:
                            description: Seconds for which earlier recommendations
                              still count. Unset means 0 up and 300 down.
                            format: int32
                            maximum: 3600
                            minimum: 0
                            type: integer
                        type: object
                      scaleUp:
                        description: The rules for adding replicas. With them, rouse
                          does not surge.
                        properties:
                          policies:
                            description: Limits on the rate of change. Unset means
                              the HorizontalPodAutoscaler's.
                            items:
                              description: ScalingPolicy is one limit on the rate
                                of change.
                              properties:
                                periodSeconds:
                                  description: The period, in seconds.
                                  format: int32
                                  maximum: 1800
                                  minimum: 1
                                  type: integer
                                type:
                                  description: The unit of the value.
                                  enum:
                                  - Pods
                                  - Percent
                                  type: string
                                value:
                                  description: The most change that is allowed within
                                    the period.
                                  format: int32
                                  minimum: 1
                                  type: integer
                              required:
                              - periodSeconds
                              - type
                              - value
                              type: object
                            maxItems: 100
                            type: array
                            x-kubernetes-list-type: atomic
                          selectPolicy:
                            description: Whether the policy that allows the most or
                              the least change applies, or none is allowed. Unset
                              means Max.
                            enum:
                            - Max
                            - Min
                            - Disabled
                            type: string
                          stabilizationWindowSeconds:
                            description: Seconds for which earlier recommendations
                              still count. Unset means 0 up and 300 down.
                            format: int32
                            maximum: 3600
                            minimum: 0
                            type: integer
                        type: object
                    type: object
                  fallback:
                    description: The replica count that KEDA falls back to while a
                      trigger fails.
                    properties:
                      behavior:
                        description: How that count is combined with the current one.
                          Unset means static.
                        enum:
                        - static
                        - currentReplicas
                        - currentReplicasIfHigher
                        - currentReplicasIfLower
                        type: string
                      failureThreshold:
                        description: The number of failures in a row that KEDA tolerates.
                        format: int32
                        minimum: 0
                        type: integer
                      replicas:
                        description: The replica count to fall back to.
                        format: int32
                        minimum: 0
                        type: integer
                    required:
                    - failureThreshold
                    - replicas
                    type: object
                  pollingInterval:
                    description: Seconds between KEDA's looks at the triggers. Unset
                      means 15. A request never waits for one.
                    format: int32
                    minimum: 1
                    type: integer
                  triggers:
                    description: KEDA triggers beside the HTTP one. Any of them keeps
                      the workload awake, and the one that asks for the most replicas
                      wins.
                    items:
                      description: Trigger is a KEDA trigger.
                      properties:
                        authenticationRef:
                          description: The scaler's credentials.
                          properties:
                            kind:
                              description: The object's kind. Unset means TriggerAuthentication.
                              enum:
                              - TriggerAuthentication
                              - ClusterTriggerAuthentication
                              type: string
                            name:
                              description: The object's name.
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        metadata:
                          additionalProperties:
                            type: string
                          description: The scaler's settings. Every value is a string,
                            so quote numbers.
                          type: object
                        metricType:
                          description: How the value is compared with the target.
                            Unset means AverageValue; cpu and memory need Utilization
                            or AverageValue.
                          enum:
                          - AverageValue
                          - Value
                          - Utilization
                          type: string
                        name:
                          description: A name that is unique among the triggers.
                          type: string
                        type:
                          description: The scaler, such as kafka, prometheus, cpu
                            or cron.
                          minLength: 1
                          type: string
                        useCachedMetrics:
                          description: Give the HorizontalPodAutoscaler the value
                            of KEDA's last poll instead of asking the scaler again.
                          type: boolean
                      required:
                      - metadata
                      - type
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              scaledownPeriod:
                description: Seconds without a request before the workload goes to
                  zero. Unset means KEDA's 300.
                format: int32
                minimum: 0
                type: integer
              scalingMetric:
                description: The load that one replica should carry. Unset means a
                  concurrency of 100. With both metrics, the one that asks for more
                  replicas wins.
                properties:
                  concurrency:
                    description: Scale on the requests that are held or in flight.
                    properties:
                      targetValue:
                        default: 100
                        description: Open requests per replica.
                        minimum: 1
                        type: integer
                    type: object
                  requestRate:
                    description: Scale on the rate at which requests arrive.
                    properties:
                      granularity:
                        default: 1s
                        description: 'The rate''s unit of time: with 1s, targetValue
                          is per second.'
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration with a unit, such as 30s or
                            1m30s
                          optionalOldSelf: true
                          rule: self.matches('^([+]?(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)([nuµμm]?s|m|h))+))?$')
                            || oldSelf.hasValue() && oldSelf.value() == self
                      targetValue:
                        default: 100
                        description: Requests per replica in each period of granularity.
                        minimum: 1
                        type: integer
                      window:
                        default: 1m
                        description: The time over which the rate is averaged.
                        maxLength: 64
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration with a unit, such as 30s or
                            1m30s
                          optionalOldSelf: true
                          rule: self.matches('^([+]?(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)([nuµμm]?s|m|h))+))?$')
                            || oldSelf.hasValue() && oldSelf.value() == self
                    type: object
                type: object
              sessionPersistence:
                description: Keeps a client on one pod for as long as that pod is
                  ready.
                properties:
                  absoluteTimeout:
                    description: How long the cookie lasts. Unset means the browser's
                      session.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 30s or 1m30s
                      optionalOldSelf: true
                      rule: self.matches('^([+]?(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)([nuµμm]?s|m|h))+))?$')
                        || oldSelf.hasValue() && oldSelf.value() == self
                  cookie:
                    description: The cookie that names the pod.
                    properties:
                      name:
                        description: The cookie's name. Unset means keda-http-session.
                        maxLength: 256
                        type: string
                    type: object
                  type:
                    default: Cookie
                    description: How a client is recognised.
                    enum:
                    - Cookie
                    type: string
                type: object
              targetPendingRequests:
                description: The older form of scalingMetric.concurrency.targetValue.
                  scalingMetric wins over it.
                format: int32
                type: integer
              timeouts:
                description: Time limits for this route. Unset or 0s keeps the installation's.
                properties:
                  conditionWait:
                    description: How long a request waits for a ready pod.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 30s or 1m30s
                      optionalOldSelf: true
                      rule: self.matches('^([+]?(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)([nuµμm]?s|m|h))+))?$')
                        || oldSelf.hasValue() && oldSelf.value() == self
                  responseHeader:
                    description: How long the app may take to send its response's
                      head.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 30s or 1m30s
                      optionalOldSelf: true
                      rule: self.matches('^([+]?(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)([nuµμm]?s|m|h))+))?$')
                        || oldSelf.hasValue() && oldSelf.value() == self
                type: object
              waitingPage:
                description: Show a waiting page to a browser that navigates to the
                  app while it wakes. Other requests are still held.
                type: boolean
            required:
            - scaleTargetRef
            type: object
            x-kubernetes-validations:
            - message: 'set host or hosts, not both: move host into hosts'
              optionalOldSelf: true
              rule: '!has(self.host) || size(self.host) == 0 || !has(self.hosts) ||
                size(self.hosts) == 0 || oldSelf.hasValue() && has(oldSelf.value().host)
                && has(oldSelf.value().hosts)'
          status:
            description: What the operator has observed.
            properties:
              claims:
                description: Since when the route has asked for its requests. Between
                  namespaces, the earlier claim wins.
                items:
                  description: Claim records when a route first asked for some requests.
                  properties:
                    headers:
                      description: The headers that narrow the claim.
                      items:
                        description: HeaderMatch requires a request header.
                        properties:
                          name:
                            description: The header's name, in any case.
                            minLength: 1
                            type: string
                          value:
                            description: The exact value of one of the header's lines.
                              Without it, the header only has to be present.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    hosts:
                      description: The hosts claimed.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    paths:
                      description: The path prefixes claimed on each host.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    since:
                      description: When the claim was first made.
                      format: date-time
                      type: string
                  required:
                  - hosts
                  - paths
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Ready says whether the route can work as configured,
                  and Active whether it is awake.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              hosts:
                description: A short summary of the route's hosts, for display.
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              replicas:
                description: The number of replicas that the workload has.
                format: int32
                type: integer
              state:
                description: What the workload is doing.
                enum:
                - Asleep
                - Waking
                - Awake
                - Stuck
                type: string
              targetService:
                description: The Service, as name:port.
                type: string
              targetWorkload:
                description: The workload, as apiVersion/kind/name.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
