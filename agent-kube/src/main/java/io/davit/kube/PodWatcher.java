package io.davit.kube;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.NodePods;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Provides {@link AgentContext#pods()} in an agent where nothing else talks to the API server, such
 * as a plugin's own process.
 *
 * <pre>{@code
 * NodeAgent.builder()
 *     .add(PodWatcher.builder().build())
 *     .add(PluginRegistrationWrapper.builder(plugin).build())
 *     .build()
 *     .runUntilShutdown();
 * }</pre>
 *
 * <p>It needs the permissions {@code list} and {@code watch} on pods, and is ready while its view
 * is fresh. Beside a host of plugins, it shares the host's watch.
 */
public final class PodWatcher extends Component {
  private final @Nullable KubernetesClient client;
  private volatile @Nullable NodePods pods;

  private PodWatcher(Builder builder) {
    super("pod-watcher", builder);
    client = builder.client;
  }

  /** Returns a builder with the default settings. */
  public static Builder builder() {
    return new Builder();
  }

  @Override
  protected void onStart(AgentContext context) {
    ComponentRuntime runtime = ComponentRuntime.of(context);
    pods = NodePods.of(runtime, KubeApi.of(runtime, client), runtime.nodeName());
  }

  /** The watch is the agent's, and ends with it. */
  @Override
  protected void onClose() {}

  @Override
  protected ComponentHealth onHealth() {
    NodePods watched = Objects.requireNonNull(pods);
    return new ComponentHealth(true, watched.isFresh(), watched.problems());
  }

  /** Builds a {@link PodWatcher}. */
  public static final class Builder extends Component.Builder<Builder> {
    private @Nullable KubernetesClient client;

    private Builder() {}

    /**
     * A client to use and leave open. The default finds the API server as a pod or kubectl would.
     */
    @CanIgnoreReturnValue
    public Builder client(KubernetesClient client) {
      this.client = Objects.requireNonNull(client, "client");
      return this;
    }

    @Override
    public PodWatcher build() {
      return new PodWatcher(this);
    }
  }
}
