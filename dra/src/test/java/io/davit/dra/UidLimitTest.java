package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class UidLimitTest extends Rig {
  @Test
  void aClaimsUidHasAtMost64Characters() {
    start(driver);
    String device = "{'results': [" + result("req", "d1") + "]}";

    assertThat(prepare(claimWith("long", "u".repeat(65), device)).getError()).contains("UID");
    assertThat(prepare(claimWith("fits", "u".repeat(64), device)).getError()).isEmpty();
  }
}
