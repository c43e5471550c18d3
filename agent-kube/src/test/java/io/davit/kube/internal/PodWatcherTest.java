package io.davit.kube.internal;

import static io.davit.testkit.PodBuilder.pod;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.NodeAgent;
import io.davit.core.PodCache;
import io.davit.core.PodView;
import io.davit.kube.PodWatcher;
import java.util.List;
import org.junit.jupiter.api.Test;

class PodWatcherTest extends Rig {
  private static final class Reader extends Component {
    volatile PodCache pods;
    volatile List<String> heard = List.of();

    Reader() {
      super("reader");
    }

    @Override
    protected void onStart(AgentContext context) {
      pods = context.pods();
      pods.listen(() -> heard = pods.snapshot().stream().map(PodView::name).toList());
    }

    @Override
    protected void onClose() {}
  }

  @Test
  void givesAComponentThatStartedEarlierTheOneWatch() {
    server.put(pod("here").nodeName("node-1").build());
    server.put(pod("there").nodeName("node-2").build());
    Reader reader = new Reader();
    try (NodeAgent agent =
        NodeAgent.builder()
            .nodeName("node-1")
            .scheduler(clock)
            .add(reader)
            .add(PodWatcher.builder().client(client).build())
            .build()) {
      agent.start();
      await().until(() -> reader.heard.equals(List.of("here")) && agent.health().ready());
      await().until(() -> server.watches().size() == 1);
      assertThat(server.requests("list", "pods")).hasSize(1);

      server.stop();

      advanceUntil(reader.pods::isStale);
      assertThat(agent.health().ready()).isFalse();
      assertThat(reader.pods.get("default", "here")).isPresent();
    }
  }
}
