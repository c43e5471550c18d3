package io.davit.skeleton;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.PodView;
import io.davit.testkit.PodBuilder;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class TopPodsRequestTest {
  /** A pod's name is its size. */
  private static List<String> largest(int topN, String... names) {
    List<PodView> pods = Stream.of(names).map(name -> PodBuilder.pod(name).build()).toList();
    TopPods top =
        new TopPodsRequest(pods, topN, "memory", List.of())
            .largest(pod ->
                pod.name().equals("spared")
                    ? OptionalLong.empty()
                    : OptionalLong.of(Long.parseLong(pod.name())));
    return top.pods().stream().map(PodView::name).toList();
  }

  @Test
  void namesAsManyAsAreWantedLargestFirst() {
    assertThat(largest(2, "9", "spared", "30", "10")).containsExactly("30", "10");
    assertThat(largest(0, "9", "30")).containsExactly("30");
    assertThat(largest(1, "spared")).isEmpty();
  }

  @Test
  void aPodThatCannotBeMeasuredDoesNotShieldTheOthers() {
    assertThat(largest(1, "odd", "9")).containsExactly("9");
  }

  @Test
  void withNobodyLeftTheFailureNamesThePod() {
    assertThatThrownBy(() -> largest(1, "spared", "odd"))
        .hasMessageContaining("cannot measure pod default/odd");
  }
}
