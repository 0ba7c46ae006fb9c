apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addons.manifestd.io
spec:
  group: manifestd.io
  scope: Cluster
  names:
    kind: Addon
    listKind: AddonList
    plural: addons
    singular: addon
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Addon, type: string, jsonPath: .spec.addon}
        - {name: Source, type: string, jsonPath: .spec.source}
        - {name: Version, type: string, jsonPath: .spec.version}
        - {name: Revision, type: integer, jsonPath: .spec.revision}
        - {name: State, type: string, jsonPath: '.status.conditions[?(@.type=="Applied")].reason'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Objects, type: integer, jsonPath: .status.objects}
        - {name: Edits, type: integer, jsonPath: .status.edits}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.status!="True")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      # Status is no subresource, so that a claim and an inventory change in one write.
      schema:
        openAPIV3Schema:
          type: object
          description: What manifestd knows of one addon. Deleting it deletes no workload.
          properties:
            spec:
              type: object
              description: Which node's copy of the addon counts.
              x-kubernetes-map-type: atomic
              x-kubernetes-preserve-unknown-fields: true
              properties:
                addon: {type: string, description: "The file's path, or the bundled addon's name."}
                source: {type: string, description: Either file or bundle.}
                version: {type: string, description: "The bundle's version, or the start of the file's hash."}
                revision: {type: integer, description: Counts the copies that have been applied.}
            status:
              type: object
              description: The inventory, and the conditions Applied and Ready.
              x-kubernetes-map-type: atomic
              x-kubernetes-preserve-unknown-fields: true
