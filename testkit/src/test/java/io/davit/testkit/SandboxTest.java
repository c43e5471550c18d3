package io.davit.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.util.concurrent.Uninterruptibles;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.SocketTimeoutException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

class SandboxTest {
  @Test
  @ExtendWith(DavitExtension.class)
  void theExtensionInjectsTheFakesOfOneSandbox(
      Sandbox sandbox,
      FakeKubelet kubelet,
      FakeKatalyst katalyst,
      FakeApiServer api,
      FakeClock clock) {
    assertThat(api).isSameAs(sandbox.apiServer());
    assertThat(kubelet).isSameAs(sandbox.kubelet());
    assertThat(clock).isSameAs(sandbox.clock());
    assertThat(kubelet.podResourcesSocket()).exists().startsWith(sandbox.dir());
    assertThat(katalyst.pluginDir()).startsWithRaw(sandbox.dir());
  }

  @Test
  void closesNewestFirstAndGoesOnAfterAFailure() {
    List<String> closed = new ArrayList<>();
    Sandbox sandbox = new Sandbox();
    sandbox.closeAfter(() -> closed.add("oldest"));
    sandbox.closeAfter(() -> {
      throw new IOException("stuck");
    });
    sandbox.closeAfter(() -> closed.add("newest"));

    assertThatThrownBy(sandbox::close).hasMessageContaining("stuck");

    assertThat(closed).containsExactly("newest", "oldest");
    assertThat(sandbox.dir()).doesNotExist();
  }

  @Test
  void whatTheJvmStartsForVirtualThreadsIsNoLeak() throws Exception {
    try (Sandbox _ = new Sandbox();
        var threads = Executors.newVirtualThreadPerTaskExecutor();
        ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      listener.setSoTimeout(1);
      assertThatThrownBy(threads.submit(listener::accept)::get)
          .hasCauseInstanceOf(SocketTimeoutException.class);
    }
  }

  @Test
  void namesALeftoverThreadAndALiveSocket() throws Exception {
    Sandbox sandbox = new Sandbox(Duration.ZERO);
    CountDownLatch release = new CountDownLatch(1);
    Thread thread = new Thread(() -> Uninterruptibles.awaitUninterruptibly(release), "forgotten");
    thread.start();
    try (ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
      listener.bind(UnixDomainSocketAddress.of(sandbox.dir().resolve("open.sock")));

      assertThatThrownBy(sandbox::close).hasMessageContainingAll("forgotten", "open.sock");
    } finally {
      release.countDown();
      thread.join();
    }
  }
}
