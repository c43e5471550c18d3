package io.davit.testkit;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.ListMultimap;
import java.util.List;

/** The fields of a pod that the fake API server can carry between JSON and protobuf. */
final class ApiPodSchema {
  enum Form {
    ONE,
    /** Written even when it is zero, as Go does for a pointer or a required field. */
    ALWAYS,
    LIST,
    MAP,
    /** A message whose fields JSON shows in its parent. */
    INLINE
  }

  /** The type is string, int, bool, time, quantity, or the name of a message. */
  record Field(int number, String name, String type, Form form) {}

  // A field is its number, its name, its type unless that is string, and its form unless ONE.
  private static final String TABLE =
      """
      Pod: 1 metadata Meta, 2 spec Spec, 3 status Status
      Meta: 1 name, 2 generateName, 3 namespace, 5 uid, 6 resourceVersion, 7 generation int
      Meta: 8 creationTimestamp time, 9 deletionTimestamp time
      Meta: 10 deletionGracePeriodSeconds int ALWAYS, 11 labels string MAP
      Meta: 12 annotations string MAP, 13 ownerReferences Owner LIST, 14 finalizers string LIST
      Owner: 1 kind, 3 name, 4 uid, 5 apiVersion, 6 controller bool ALWAYS
      Owner: 7 blockOwnerDeletion bool ALWAYS
      Spec: 2 containers Container LIST, 3 restartPolicy, 4 terminationGracePeriodSeconds int ALWAYS
      Spec: 5 activeDeadlineSeconds int ALWAYS, 6 dnsPolicy, 7 nodeSelector string MAP
      Spec: 8 serviceAccountName, 10 nodeName, 11 hostNetwork bool, 12 hostPID bool, 13 hostIPC bool
      Spec: 16 hostname, 19 schedulerName, 20 initContainers Container LIST
      Spec: 22 tolerations Toleration LIST, 24 priorityClassName, 25 priority int ALWAYS
      Spec: 29 runtimeClassName, 31 preemptionPolicy, 32 overhead quantity MAP
      Spec: 34 ephemeralContainers Ephemeral LIST, 39 resourceClaims PodClaim LIST
      Spec: 40 resources Resources
      Container: 1 name, 2 image, 3 command string LIST, 4 args string LIST, 5 workingDir
      Container: 6 ports Port LIST, 7 env Variable LIST, 8 resources Resources
      Container: 14 imagePullPolicy, 24 restartPolicy
      Ephemeral: 1 common Container INLINE, 2 targetContainerName
      Port: 1 name, 2 hostPort int, 3 containerPort int, 4 protocol, 5 hostIP
      Variable: 1 name, 2 value
      Resources: 1 limits quantity MAP, 2 requests quantity MAP, 3 claims Claim LIST
      Claim: 1 name, 2 request
      PodClaim: 1 name, 3 resourceClaimName, 4 resourceClaimTemplateName
      Toleration: 1 key, 2 operator, 3 value, 4 effect, 5 tolerationSeconds int ALWAYS
      Status: 1 phase, 2 conditions Condition LIST, 3 message, 4 reason, 5 hostIP, 6 podIP
      Status: 7 startTime time, 8 containerStatuses ContainerStatus LIST, 9 qosClass
      Status: 10 initContainerStatuses ContainerStatus LIST
      Status: 13 ephemeralContainerStatuses ContainerStatus LIST
      Status: 15 resourceClaimStatuses ClaimStatus LIST, 19 allocatedResources quantity MAP
      Status: 20 resources Resources
      Condition: 1 type, 2 status, 4 lastTransitionTime time, 5 reason, 6 message
      ClaimStatus: 1 name, 2 resourceClaimName
      ContainerStatus: 1 name, 2 state State, 3 lastState State, 4 ready bool ALWAYS
      ContainerStatus: 5 restartCount int ALWAYS, 6 image, 7 imageID, 8 containerID
      ContainerStatus: 9 started bool ALWAYS, 10 allocatedResources quantity MAP
      ContainerStatus: 11 resources Resources
      State: 1 waiting Waiting, 2 running Running, 3 terminated Terminated
      Waiting: 1 reason, 2 message
      Running: 1 startedAt time
      Terminated: 1 exitCode int ALWAYS, 2 signal int, 3 reason, 4 message, 5 startedAt time
      Terminated: 6 finishedAt time, 7 containerID
      """;

  private static final ListMultimap<String, Field> FIELDS = parse();

  private ApiPodSchema() {}

  static List<Field> fields(String message) {
    return FIELDS.get(message);
  }

  private static ListMultimap<String, Field> parse() {
    ImmutableListMultimap.Builder<String, Field> fields = ImmutableListMultimap.builder();
    for (String line : TABLE.lines().toList()) {
      int colon = line.indexOf(':');
      for (String field : Splitter.on(',').trimResults().split(line.substring(colon + 1))) {
        List<String> words = Splitter.on(' ').splitToList(field);
        fields.put(
            line.substring(0, colon),
            new Field(
                Integer.parseInt(words.get(0)),
                words.get(1),
                words.size() > 2 ? words.get(2) : "string",
                words.size() > 3 ? Form.valueOf(words.get(3)) : Form.ONE));
      }
    }
    return fields.build();
  }
}
