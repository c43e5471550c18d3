package io.davit.spd;

import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The answer to a lookup. Immutable. */
public final class SpdLookup {
  /** What a lookup came to. */
  public enum Status {
    /** There is a profile. */
    FOUND,
    /** The API server said that there is no such profile. */
    NOT_FOUND,
    /** The pod names no profile. */
    NOT_NAMED,
    /** No profile can have that namespace or name. */
    INVALID_NAME,
    /** Nothing is cached, and the API server could not be asked or gave no usable answer. */
    UNAVAILABLE
  }

  static final SpdLookup NOT_NAMED = new SpdLookup(Status.NOT_NAMED, null, null);

  private final Status status;
  private final Optional<ServiceProfileDescriptor> profile;
  private final @Nullable String problem;
  private final boolean refuses;

  SpdLookup(Status status, @Nullable ServiceProfileDescriptor profile, @Nullable String problem) {
    this(status, profile, problem, status == Status.UNAVAILABLE || status == Status.INVALID_NAME);
  }

  private SpdLookup(
      Status status,
      @Nullable ServiceProfileDescriptor profile,
      @Nullable String problem,
      boolean refuses) {
    this.refuses = refuses;
    this.status = status;
    this.profile = Optional.ofNullable(profile);
    this.problem = problem;
  }

  /** A pod's owner may write anything, and that must not fail the caller's work on other pods. */
  static SpdLookup badlyNamed(String problem) {
    return new SpdLookup(Status.INVALID_NAME, null, problem, false);
  }

  static SpdLookup unavailable(String problem) {
    return new SpdLookup(Status.UNAVAILABLE, null, problem);
  }

  public Status status() {
    return status;
  }

  /**
   * The profile; empty if there is no such profile or the pod names none that can exist.
   *
   * @throws SpdException for {@code UNAVAILABLE} so that it is not taken for absence, and for an
   *     {@code INVALID_NAME} that did not come from a pod
   */
  public Optional<ServiceProfileDescriptor> profile() {
    if (refuses && problem != null) {
      throw new SpdException(problem);
    }
    return profile;
  }

  /** Whether this is an earlier {@code FOUND} or {@code NOT_FOUND} that could not be confirmed. */
  public boolean isStale() {
    return problem != null && (status == Status.FOUND || status == Status.NOT_FOUND);
  }

  /** Why the answer is stale, invalid or unavailable. */
  public Optional<String> problem() {
    return Optional.ofNullable(problem);
  }

  @Override
  public String toString() {
    return status
        + profile.map(found -> " " + found).orElse("")
        + (problem == null ? "" : ": " + problem);
  }
}
