package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.testkit.DavitExtension;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class DemoCommandTest {
  @Test
  void narratesBothRestartsAndPasses() throws Exception {
    Outcome demo = Outcome.of("demo");

    assertThat(demo.err()).isEmpty();
    assertThat(demo.out())
        .containsSubsequence(
            "the kubelet offers [w0, w1, w2]",
            "The kubelet restarts",
            "the kubelet offers [w0, w2]",
            "pod-2 starts with WIDGET=w2",
            "a new agent starts",
            "example.com/rack=r2",
            "All checks passed.");
    assertThat(demo.exitCode()).isZero();
  }
}
