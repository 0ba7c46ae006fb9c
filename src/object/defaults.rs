//! The values that the server fills in for built-in kinds, whose schemas do not state them.
//!
//! Whoever creates an object or a list item without server-side apply owns its defaults too, and
//! those must not be taken for that person's words. A default that is missing here is only shown
//! as an edit: it is kept either way.

use serde_json::Value;

/// Field names and default values, as JSON.
const DEFAULTS: &[(&str, &str)] = &[
    ("allocateLoadBalancerNodePorts", "true"),
    ("apiGroup", r#""rbac.authorization.k8s.io""#),
    ("apiVersion", r#""v1""#),
    ("backoffLimit", "6"),
    ("completionMode", r#""NonIndexed""#),
    ("completions", "1"),
    ("concurrencyPolicy", r#""Allow""#),
    ("defaultMode", "420"),
    ("divisor", r#""0""#),
    ("dnsPolicy", r#""ClusterFirst""#),
    ("enableServiceLinks", "true"),
    ("externalTrafficPolicy", r#""Cluster""#),
    ("failedJobsHistoryLimit", "1"),
    ("failurePolicy", r#""Fail""#),
    ("failureThreshold", "3"),
    ("imagePullPolicy", r#""IfNotPresent""#),
    ("internalTrafficPolicy", r#""Cluster""#),
    ("manualSelector", "false"),
    ("matchPolicy", r#""Equivalent""#),
    ("maxSurge", r#""25%""#),
    ("maxUnavailable", r#""25%""#),
    ("parallelism", "1"),
    ("partition", "0"),
    ("periodSeconds", "10"),
    ("podManagementPolicy", r#""OrderedReady""#),
    ("podReplacementPolicy", r#""TerminatingOrFailed""#),
    ("preemptionPolicy", r#""PreemptLowerPriority""#),
    ("progressDeadlineSeconds", "600"),
    ("protocol", r#""TCP""#),
    ("reclaimPolicy", r#""Delete""#),
    ("reinvocationPolicy", r#""Never""#),
    ("replicas", "1"),
    ("restartPolicy", r#""Always""#),
    ("revisionHistoryLimit", "10"),
    ("schedulerName", r#""default-scheduler""#),
    ("scheme", r#""HTTP""#),
    ("scope", r#""*""#),
    ("sessionAffinity", r#""None""#),
    ("successThreshold", "1"),
    ("successfulJobsHistoryLimit", "3"),
    ("suspend", "false"),
    ("terminationGracePeriodSeconds", "30"),
    ("terminationMessagePath", r#""/dev/termination-log""#),
    ("terminationMessagePolicy", r#""File""#),
    ("timeoutSeconds", "1"),
    ("type", r#""""#),
    ("type", r#""ClusterIP""#),
    ("type", r#""Opaque""#),
    ("type", r#""RollingUpdate""#),
    ("volumeBindingMode", r#""Immediate""#),
    ("volumeMode", r#""Filesystem""#),
    ("whenDeleted", r#""Retain""#),
    ("whenScaled", r#""Retain""#),
];

/// Structs that the server adds empty.
const EMPTY_BY_DEFAULT: [&str; 5] = [
    "metadata",
    "namespaceSelector",
    "objectSelector",
    "resources",
    "securityContext",
];

pub(super) fn is_default(field: &str, value: &Value) -> bool {
    match value {
        Value::Object(map) => map.is_empty() && EMPTY_BY_DEFAULT.contains(&field),
        Value::Array(_) => false,
        // `serviceAccount` is the server's copy of `serviceAccountName`.
        _ => field == "serviceAccount" || DEFAULTS.contains(&(field, &value.to_string())),
    }
}
