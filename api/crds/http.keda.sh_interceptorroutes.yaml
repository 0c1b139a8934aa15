---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: interceptorroutes.http.keda.sh
spec:
  group: http.keda.sh
  names:
    kind: InterceptorRoute
    listKind: InterceptorRouteList
    plural: interceptorroutes
    singular: interceptorroute
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.hosts
      name: Hosts
      type: string
    - jsonPath: .spec.target.service
      name: TargetService
      type: string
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
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          InterceptorRoute sends matching requests to a Service, holds them while it
          wakes, and offers their count to a ScaledObject that you write.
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
            description: Which requests the route takes, and what happens to them.
            properties:
              coldStart:
                description: What happens to requests while no pod is ready.
                properties:
                  fallback:
                    description: Where requests go once the readiness timeout has
                      run out.
                    properties:
                      service:
                        description: A Service in this namespace.
                        properties:
                          name:
                            description: The Service's name.
                            minLength: 1
                            type: string
                          port:
                            description: The Service's port number, not the container's.
                              Set this or portName.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          portName:
                            description: The name of the Service's port. Set this
                              or port.
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-validations:
                        - message: set exactly one of port and portName
                          rule: has(self.port) != has(self.portName)
                    type: object
                  maxPendingRequests:
                    description: The most requests that each interceptor holds for
                      this route. Unset keeps the installation's bound.
                    format: int32
                    minimum: 1
                    type: integer
                  overflow:
                    default: Reject
                    description: 'What a request past maxPendingRequests gets: a 503,
                      or the placeholder while the others are held.'
                    enum:
                    - Reject
                    - Placeholder
                    type: string
                  placeholder:
                    description: An answer given at once in place of waiting. The
                      request still wakes the app.
                    properties:
                      response:
                        description: The answer. Its status is 503 unless set.
                        properties:
                          body:
                            description: The body.
                            maxLength: 32768
                            type: string
                          bodyFromConfigMap:
                            description: 'Takes the body from a ConfigMap in this
                              namespace that has the label http.keda.sh/response-body:
                              "true".'
                            properties:
                              key:
                                description: The key. Unset means the request's path
                                  without its leading slash, and index.html for /.
                                type: string
                              name:
                                description: The ConfigMap's name.
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          headers:
                            additionalProperties:
                              type: string
                            description: Response headers by name.
                            type: object
                          statusCode:
                            description: The HTTP status.
                            format: int32
                            maximum: 599
                            minimum: 100
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: set at most one of body and bodyFromConfigMap
                          rule: '!(has(self.body) && has(self.bodyFromConfigMap))'
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set fallback, placeholder or maxPendingRequests, or remove
                    coldStart
                  rule: has(self.fallback) || has(self.placeholder) || has(self.maxPendingRequests)
                - message: 'overflow: Placeholder needs a placeholder'
                  rule: '!has(self.overflow) || self.overflow != ''Placeholder'' ||
                    has(self.placeholder)'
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
              maxConcurrencyPerPod:
                description: The most requests that one pod gets at a time. The excess
                  waits in order and counts as demand. Unset means no cap.
                format: int32
                minimum: 1
                type: integer
              rules:
                description: A request must match one of these rules. With no rules,
                  nothing matches.
                items:
                  description: Rule matches a request that has one of the hosts, one
                    of the paths and all of the headers.
                  properties:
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
                            description: The exact value of one of the header's lines.
                              Without it, the header only has to be present.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    hosts:
                      description: Host names, each exact or a wildcard such as *.example.com.
                        None means any host.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    paths:
                      description: Path prefixes. None means any path.
                      items:
                        description: PathMatch is a path prefix.
                        properties:
                          value:
                            description: 'A prefix of whole segments: /api takes /api/x
                              but not /apix.'
                            minLength: 1
                            type: string
                        required:
                        - value
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              scalingMetric:
                description: The load that one replica should carry. With both metrics,
                  the one that asks for more replicas wins.
                properties:
                  concurrency:
                    description: Scale on the requests that are held or in flight.
                    properties:
                      targetValue:
                        description: Open requests per replica.
                        format: int32
                        minimum: 1
                        type: integer
                    required:
                    - targetValue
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
                        description: Requests per replica in each period of granularity.
                        format: int32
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
                    required:
                    - targetValue
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set concurrency, requestRate or both
                  rule: has(self.concurrency) || has(self.requestRate)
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
              staticRoutes:
                description: Requests that are never counted and never wake the app,
                  such as health checks. The first match wins.
                items:
                  description: StaticRoute answers some of a route's requests without
                    counting them.
                  properties:
                    response:
                      description: The answer. Its status is 200 unless set.
                      properties:
                        body:
                          description: The body.
                          maxLength: 32768
                          type: string
                        bodyFromConfigMap:
                          description: 'Takes the body from a ConfigMap in this namespace
                            that has the label http.keda.sh/response-body: "true".'
                          properties:
                            key:
                              description: The key. Unset means the request's path
                                without its leading slash, and index.html for /.
                              type: string
                            name:
                              description: The ConfigMap's name.
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        headers:
                          additionalProperties:
                            type: string
                          description: Response headers by name.
                          type: object
                        statusCode:
                          description: The HTTP status.
                          format: int32
                          maximum: 599
                          minimum: 100
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: set at most one of body and bodyFromConfigMap
                        rule: '!(has(self.body) && has(self.bodyFromConfigMap))'
                    responseMode:
                      default: WhenUnavailable
                      description: WhenUnavailable lets the app answer while it has
                        a ready pod; Always never does.
                      enum:
                      - WhenUnavailable
                      - Always
                      type: string
                    rules:
                      description: A request of this route must match one of these
                        rules.
                      items:
                        description: Rule matches a request that has one of the hosts,
                          one of the paths and all of the headers.
                        properties:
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
                                  description: The exact value of one of the header's
                                    lines. Without it, the header only has to be present.
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                          hosts:
                            description: Host names, each exact or a wildcard such
                              as *.example.com. None means any host.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: set
                          paths:
                            description: Path prefixes. None means any path.
                            items:
                              description: PathMatch is a path prefix.
                              properties:
                                value:
                                  description: 'A prefix of whole segments: /api takes
                                    /api/x but not /apix.'
                                  minLength: 1
                                  type: string
                              required:
                              - value
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - response
                  - rules
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              target:
                description: The Service, in this namespace, that gets the requests.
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
                required:
                - service
                type: object
                x-kubernetes-validations:
                - message: set exactly one of port and portName
                  rule: has(self.port) != has(self.portName)
              timeouts:
                description: Time limits for this route. Unset keeps the installation's,
                  and 0s turns one off.
                properties:
                  readiness:
                    description: How long a request waits for a ready pod.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration with a unit, such as 30s or 1m30s
                      optionalOldSelf: true
                      rule: self.matches('^([+]?(0|(([0-9]+([.][0-9]*)?|[.][0-9]+)([nuµμm]?s|m|h))+))?$')
                        || oldSelf.hasValue() && oldSelf.value() == self
                  request:
                    description: How long the whole request may take, waiting included.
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
            - scalingMetric
            - target
            type: object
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
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
