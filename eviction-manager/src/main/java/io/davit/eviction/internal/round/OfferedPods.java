package io.davit.eviction.internal.round;

import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.core.internal.text.Errors;
import io.davit.eviction.internal.kill.Candidate;
import io.davit.proto.eviction.GetEvictPodsRequest;
import io.davit.proto.eviction.GetThresholdMetRequest;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The pods put before plugins. All requests share the API server's own bytes, and serve every
 * plugin and every round until a pod changes.
 */
public final class OfferedPods {
  private final Map<String, Candidate> byUid = new LinkedHashMap<>();
  final GetEvictPodsRequest evictRequest;
  final GetThresholdMetRequest thresholdRequest;

  public OfferedPods(List<Candidate> candidates) {
    candidates.forEach(candidate -> byUid.put(candidate.uid(), candidate));
    List<ByteString> pods = bytes(byUid.values());
    evictRequest = GetEvictPodsRequest.newBuilder().addAllActivePods(pods).build();
    thresholdRequest = GetThresholdMetRequest.newBuilder().addAllActivePods(pods).build();
  }

  static List<ByteString> bytes(Collection<Candidate> candidates) {
    return candidates.stream().map(candidate -> candidate.pod().bytes()).toList();
  }

  Collection<Candidate> candidates() {
    return byUid.values();
  }

  /**
   * The offered pod with the UID of one that a plugin returned. Nothing else of the plugin's copy
   * is believed.
   *
   * @throws IllegalArgumentException if there is none, or the bytes are not a pod
   */
  Candidate resolve(ByteString returned) {
    PodView named = PodView.of(returned);
    Candidate candidate = byUid.get(named.uid());
    if (candidate == null) {
      throw new IllegalArgumentException(
          "it names the pod "
              + Errors.quote(named.toString())
              + " with UID "
              + Errors.quote(named.uid())
              + ", which it was not offered");
    }
    return candidate;
  }

  /** The part of this offer that a plugin picked, or all of it if the plugin picked none. */
  OfferedPods narrowedTo(List<ByteString> returned) {
    return returned.isEmpty()
        ? this
        : new OfferedPods(returned.stream().map(this::resolve).toList());
  }
}
