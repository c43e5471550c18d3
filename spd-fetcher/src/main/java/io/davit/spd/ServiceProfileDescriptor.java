package io.davit.spd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.core.Quantity;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.http.JsonEncoding;
import io.davit.kube.internal.http.JsonTrees;
import io.davit.spd.internal.Baselines;
import io.davit.spd.internal.Fields;
import io.davit.spd.internal.SpdHash;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * A workload's service profile, with the queries that Katalyst builds on it. Immutable. Fields that
 * this class does not know are kept in {@link #toJson()}.
 *
 * <p>A query throws {@link SpdException} if the part of the profile that it needs is invalid.
 */
public final class ServiceProfileDescriptor {
  private static final String HASH_ANNOTATION = "spd.katalyst.kubewharf.io/config.hash";

  /**
   * An extended indicator as it applies to one pod.
   *
   * @param baseline whether the pod is a baseline pod for this indicator
   */
  public record Extended<T>(T indicators, boolean baseline) {}

  private final byte[] json;
  private final String namespace;
  private final String name;
  private final Map<String, String> labels;
  private final Map<String, String> annotations;
  private final SpdSpec spec;
  private final SpdStatus status;
  private final String hash;

  /** Takes the tree over. Throws {@link IllegalArgumentException} if it is not a profile. */
  ServiceProfileDescriptor(ObjectNode tree) {
    json = Fields.compact(tree);
    Fields profile = Fields.of(tree);
    Fields metadata = profile.get("metadata");
    namespace = metadata.text("namespace");
    name = metadata.text("name");
    labels = metadata.get("labels").map(Fields::text);
    annotations = metadata.get("annotations").map(Fields::text);
    spec = SpdSpec.read(profile.get("spec"));
    status = SpdStatus.read(profile.get("status"));
    String given = annotations.getOrDefault(HASH_ANNOTATION, "").strip();
    hash = given.isEmpty() ? SpdHash.of(profile) : given;
  }

  /**
   * Reads a profile from its JSON, as a test of code that uses profiles would.
   *
   * @throws IllegalArgumentException naming the field that is wrong
   */
  public static ServiceProfileDescriptor fromJson(String json) {
    try {
      if (JsonTrees.read(ByteString.copyFromUtf8(json)) instanceof ObjectNode tree) {
        return new ServiceProfileDescriptor(JsonEncoding.object(tree));
      }
    } catch (JacksonException e) {
      throw new IllegalArgumentException("a profile must be JSON: " + e.getOriginalMessage(), e);
    }
    throw new IllegalArgumentException("a profile must be a JSON object");
  }

  public String namespace() {
    return namespace;
  }

  public String name() {
    return name;
  }

  public Map<String, String> labels() {
    return labels;
  }

  public Map<String, String> annotations() {
    return annotations;
  }

  public SpdSpec spec() {
    return spec;
  }

  public SpdStatus status() {
    return status;
  }

  /** The hash that Katalyst's controller gave it or, failing that, would give it. */
  public String hash() {
    return hash;
  }

  /** The whole object as the API server sent it, less {@code metadata.managedFields}. */
  public String toJson() {
    return new String(json, UTF_8);
  }

  /** The worst level among the business indicators. Each must have a current value. */
  public PerformanceLevel performanceLevel() {
    return query(() ->
        Bounds.byName(spec.businessIndicators()).entrySet().stream()
            .map(indicator -> indicator.getValue().rate(current(indicator.getKey())))
            .max(Comparator.naturalOrder())
            .orElse(PerformanceLevel.UNKNOWN));
  }

  private float current(String indicator) {
    return status.businessStatus().stream()
        .filter(entry -> entry.name().equals(indicator))
        .flatMap(entry -> entry.current().stream())
        .findFirst()
        .orElseThrow(() ->
            new IllegalArgumentException(
                "indicator " + Errors.quote(indicator) + " has no current value"));
  }

  /** The bounds of each system indicator, by name. */
  public Map<String, Bounds> systemTargets() {
    return query(() -> Bounds.byName(spec.systemIndicators()));
  }

  /** Whether the pod is among the oldest {@code baselinePercent} of the workload's pods. */
  public boolean isBaseline(PodView pod) {
    return query(() -> new Baselines(annotations).includes(pod, spec.baselinePercent()));
  }

  /**
   * Decodes, with Jackson, the extended indicator named after {@code type}: {@code Cache} for
   * {@code CacheIndicators}. Empty if the profile has no such entry.
   */
  public <T> Optional<Extended<T>> extendedIndicator(Class<T> type, PodView pod) {
    return extendedIndicator(type.getSimpleName().replaceFirst("Indicators$", ""), type, pod);
  }

  /** As {@link #extendedIndicator(Class, PodView)}, for an entry of any name. */
  public <T> Optional<Extended<T>> extendedIndicator(String name, Class<T> type, PodView pod) {
    return query(() ->
        spec.extendedIndicators().stream()
            .filter(entry -> entry.name().equals(name))
            .findFirst()
            .map(entry ->
                new Extended<>(
                    payload(entry, type), new Baselines(annotations).includes(pod, entry))));
  }

  private static <T> T payload(SpdSpec.ExtendedIndicator entry, Class<T> type) {
    String which = "extended indicator " + Errors.quote(entry.name());
    String payload =
        entry.json().orElseThrow(() -> new IllegalArgumentException(which + " has no indicators"));
    try {
      return Objects.requireNonNull(Payloads.MAPPER.readValue(payload, type));
    } catch (JacksonException e) {
      throw new IllegalArgumentException(
          which + " is not a " + type.getName() + ": " + e.getOriginalMessage(), e);
    }
  }

  /** Go leaves out zero values, so an absent number or flag must read as zero or false. */
  private static final class Payloads {
    static final JsonMapper MAPPER =
        JsonMapper.builder().disable(DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES).build();
  }

  /**
   * A resource's usage, one value for each sample that has it; empty if none has. For a single
   * value, give the list to {@link Aggregator#combine}.
   *
   * @param podAggregator selects the series by how its pods were combined, such as {@code avg}
   * @param containers combines the containers within a sample
   */
  public List<Quantity> aggregateMetrics(
      String resource, String podAggregator, Aggregator containers) {
    return query(() ->
        status.aggMetrics().stream()
            .filter(series -> series.aggregator().equals(podAggregator))
            .flatMap(series -> series.items().stream())
            .flatMap(sample -> containers.combine(usage(sample, resource)).stream())
            .toList());
  }

  private static List<Quantity> usage(SpdStatus.Sample sample, String resource) {
    return sample.containers().stream()
        .map(container -> container.usage().get(resource))
        .filter(Objects::nonNull)
        .toList();
  }

  private <T> T query(Supplier<T> query) {
    try {
      return query.get();
    } catch (IllegalArgumentException e) {
      throw new SpdException("profile " + namespace + "/" + name + ": " + Errors.describe(e), e);
    }
  }

  /** Profiles are equal when their JSON is the same text. */
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof ServiceProfileDescriptor profile && Arrays.equals(json, profile.json);
  }

  @Override
  public int hashCode() {
    return Arrays.hashCode(json);
  }

  /** The profile as {@code namespace/name@hash}. */
  @Override
  public String toString() {
    return namespace + "/" + name + "@" + hash;
  }
}
