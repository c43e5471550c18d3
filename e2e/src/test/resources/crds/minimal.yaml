# Just enough of Katalyst's three kinds for the tests, for when its own definitions are absent.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: customnoderesources.node.katalyst.kubewharf.io
spec:
  group: node.katalyst.kubewharf.io
  scope: Cluster
  names: {kind: CustomNodeResource, plural: customnoderesources, shortNames: [kcnr]}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              nodeResourceProperties:
                type: array
                items: {type: object, required: [propertyName], x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              topologyZone:
                type: array
                items: {type: object, required: [type, name], x-kubernetes-preserve-unknown-fields: true}
              conditions:
                type: array
                items: {type: object, required: [type, status], x-kubernetes-preserve-unknown-fields: true}
              topologyPolicy: {type: string, default: none}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: customnodeconfigs.config.katalyst.kubewharf.io
spec:
  group: config.katalyst.kubewharf.io
  scope: Cluster
  names: {kind: CustomNodeConfig, plural: customnodeconfigs, shortNames: [cnc]}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceprofiledescriptors.workload.katalyst.kubewharf.io
spec:
  group: workload.katalyst.kubewharf.io
  scope: Namespaced
  names: {kind: ServiceProfileDescriptor, plural: serviceprofiledescriptors, shortNames: [spd]}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
