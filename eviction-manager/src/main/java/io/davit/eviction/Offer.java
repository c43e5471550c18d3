package io.davit.eviction;

import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.core.internal.text.Errors;
import io.davit.proto.eviction.GetEvictPodsRequest;
import io.davit.proto.eviction.GetThresholdMetRequest;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The pods put before plugins in a round. All requests share the API server's own bytes. */
final class Offer {
  private final Map<String, Candidate> byUid = new LinkedHashMap<>();
  private final List<ByteString> pods;

  Offer(List<Candidate> candidates) {
    candidates.forEach(candidate -> byUid.put(candidate.uid(), candidate));
    pods = byUid.values().stream().map(candidate -> candidate.pod().bytes()).toList();
  }

  int size() {
    return pods.size();
  }

  GetEvictPodsRequest evictRequest() {
    return GetEvictPodsRequest.newBuilder().addAllActivePods(pods).build();
  }

  GetThresholdMetRequest thresholdRequest() {
    return GetThresholdMetRequest.newBuilder().addAllActivePods(pods).build();
  }

  GetTopEvictionPodsRequest topRequest(int topN, String scope) {
    return GetTopEvictionPodsRequest.newBuilder()
        .addAllActivePods(pods)
        .setTopN(topN)
        .setEvictionScope(scope)
        .build();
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
  Offer narrowedTo(List<ByteString> returned) {
    return returned.isEmpty() ? this : new Offer(returned.stream().map(this::resolve).toList());
  }
}
