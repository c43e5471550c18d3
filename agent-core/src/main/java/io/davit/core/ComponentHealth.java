package io.davit.core;

import java.util.List;
import java.util.stream.Stream;

/**
 * How a component is doing.
 *
 * @param live false when restarting the process is the best remaining cure
 * @param ready false while the component cannot do its job, as when its host is away
 * @param problems everything that is wrong now, in words; a ready component may have some
 */
public record ComponentHealth(boolean live, boolean ready, List<String> problems) {
  /** Nothing is wrong. */
  public static final ComponentHealth OK = new ComponentHealth(true, true, List.of());

  /** Copies the list. */
  public ComponentHealth {
    problems = List.copyOf(problems);
  }

  /** Working, in spite of a problem. */
  public static ComponentHealth degraded(String problem) {
    return new ComponentHealth(true, true, List.of(problem));
  }

  /** Alive, and waiting for something. */
  public static ComponentHealth notReady(String problem) {
    return new ComponentHealth(true, false, List.of(problem));
  }

  /** Neither alive nor ready. */
  public static ComponentHealth broken(String problem) {
    return new ComponentHealth(false, false, List.of(problem));
  }

  /** The worse of the two, with the problems of both. */
  public ComponentHealth and(ComponentHealth other) {
    return new ComponentHealth(
        live && other.live,
        ready && other.ready,
        Stream.concat(problems.stream(), other.problems.stream()).distinct().toList());
  }
}
