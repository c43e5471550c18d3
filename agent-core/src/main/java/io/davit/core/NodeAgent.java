package io.davit.core;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.ComponentRuntime;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * Runs components as one: it starts them in order, stops them in reverse, and combines their
 * health, metrics and plugin status. They share its settings, threads and plugin discovery.
 *
 * <pre>{@code
 * NodeAgent.builder().add(ReporterManager.builder().build()).httpPort(9090).build().runUntilShutdown();
 * }</pre>
 */
public final class NodeAgent extends Component {
  private final List<Component> components;
  private final Deque<Component> started = new ArrayDeque<>();

  private NodeAgent(Builder builder) {
    super("agent", builder);
    components = List.copyOf(builder.components);
  }

  /** Begins an agent with no components. */
  public static Builder builder() {
    return new Builder();
  }

  @Override
  Stream<Component> withParts() {
    return Stream.concat(Stream.of(this), components.stream().flatMap(Component::withParts));
  }

  @Override
  protected void onStart(AgentContext context) {
    for (Component component : components) {
      component.start(ComponentRuntime.of(context));
      started.push(component);
    }
  }

  @Override
  protected void onClose() {
    started.forEach(Component::close);
  }

  @Override
  protected ComponentHealth onHealth() {
    return components.stream()
        .map(Component::health)
        .reduce(ComponentHealth.OK, ComponentHealth::and);
  }

  @Override
  protected List<PluginStatus> onPlugins() {
    return components.stream().flatMap(component -> component.plugins().stream()).toList();
  }

  /** Collects an agent's components and the settings that they inherit. */
  public static final class Builder extends Component.Builder<Builder> {
    private final List<Component> components = new ArrayList<>();

    private Builder() {}

    /** Adds a component that has not been started. The agent starts and closes it. */
    @CanIgnoreReturnValue
    public Builder add(Component component) {
      if (components.contains(Objects.requireNonNull(component, "component"))) {
        throw new IllegalArgumentException("component " + component.name() + " was added twice");
      }
      components.add(component);
      return this;
    }

    @Override
    public NodeAgent build() {
      if (components.isEmpty()) {
        throw new IllegalStateException("an agent needs at least one component; call add");
      }
      return new NodeAgent(this);
    }
  }
}
