package io.davit.nri;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Errors;
import io.davit.nri.internal.NriClient;
import io.davit.skeleton.internal.PluginRunner;
import io.davit.skeleton.internal.PluginTimings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Keeps {@link NriPlugin}s connected to the container runtime, through restarts of either.
 *
 * <pre>{@code
 * NriPluginManager.builder().add(new MyPlugin()).build().runUntilShutdown();
 * }</pre>
 *
 * <p>By default it dials {@code nri.sock} in the plugin directory, {@code /var/run/nri}, and gives
 * each call 1.5 s. Of two instances of a plugin, the first acts and the other stands by; they share
 * a lock file beside the socket. It is ready when every plugin is connected or stands by.
 */
public final class NriPluginManager extends Component {
  private static final Pattern NAME = Pattern.compile("[\\w.+-]{1,200}");

  private record Entry(NriPlugin plugin, int index) {}

  private record Running(NriService service, PluginRunner runner) {
    /** A rolling update stops the instance that acts only once the new one is ready. */
    ComponentHealth health() {
      ComponentHealth health = runner.health();
      return service.standsBy()
          ? new ComponentHealth(health.live(), true, health.problems())
          : health;
    }
  }

  private final List<Entry> entries;
  private final PluginTimings timings;
  private final @Nullable Path socket;
  private volatile List<Running> running = List.of();

  private NriPluginManager(Builder builder) {
    super("nri-plugins", builder);
    entries = List.copyOf(builder.entries.values());
    timings = builder.timings;
    socket = builder.socket;
  }

  /** Begins a manager. */
  public static Builder builder() {
    return new Builder();
  }

  @Override
  protected void onStart(AgentContext context) {
    ComponentRuntime runtime = ComponentRuntime.of(context);
    runtime.prepareTransport();
    Path dialled = socket != null ? socket : socketInPluginDir(runtime);
    List<Running> all = new ArrayList<>();
    for (Entry entry : entries) {
      NriService service = new NriService(runtime, entry.plugin(), entry.index(), timings, dialled);
      all.add(new Running(service, PluginRunner.withRoute(runtime, service, service::route)));
    }
    running = List.copyOf(all);
    all.forEach(one -> one.runner().start());
  }

  private static Path socketInPluginDir(ComponentRuntime runtime) {
    Path standard = NriClient.STANDARD_SOCKET;
    List<Path> dirs = runtime.ownPluginDirs(Objects.requireNonNull(standard.getParent()));
    checkArgument(dirs.size() == 1, "an NRI plugin has one pluginDir, but was given %s", dirs);
    return dirs.getFirst().resolve(standard.getFileName());
  }

  @Override
  protected void onClose() {
    PluginRunner.closeAll(running.stream().map(Running::runner).toList());
  }

  @Override
  protected ComponentHealth onHealth() {
    return running.stream().map(Running::health).reduce(ComponentHealth.OK, ComponentHealth::and);
  }

  @Override
  protected List<PluginStatus> onPlugins() {
    return running.stream().flatMap(one -> one.runner().plugins().stream()).toList();
  }

  /** The settings of a manager. */
  public static final class Builder extends Component.Builder<Builder> {
    private final Map<String, Entry> entries = new LinkedHashMap<>();
    private PluginTimings timings = PluginTimings.DEFAULT.withCallTimeout(Duration.ofMillis(1500));
    private @Nullable Path socket;

    private Builder() {}

    /** Adds a plugin. Its name must be valid, and different from the others'. */
    @CanIgnoreReturnValue
    public Builder add(NriPlugin plugin) {
      String name = plugin.name();
      checkArgument(
          NAME.matcher(name).matches(),
          "name %s must be 1 to 200 letters, digits, '_', '.', '+' and '-'",
          Errors.quote(name));
      int index = plugin.index();
      checkArgument(index >= 0 && index <= 99, "index %s of %s must be 0 to 99", index, name);
      Checks.addOnce(entries, name, new Entry(plugin, index));
      return this;
    }

    /** The runtime's socket, if it is not {@code nri.sock} in the plugin directory. */
    @CanIgnoreReturnValue
    public Builder socket(Path path) {
      Path absolute = Checks.directory("socket", path);
      Sockets.checkLength(absolute);
      socket = absolute;
      return this;
    }

    /**
     * How long a plugin has for each call. Whatever this is, the runtime gets an answer before its
     * own time-out, which is 2 s unless its configuration says otherwise.
     */
    @CanIgnoreReturnValue
    public Builder callTimeout(Duration timeout) {
      timings = timings.withCallTimeout(timeout);
      return this;
    }

    @Override
    public NriPluginManager build() {
      checkState(!entries.isEmpty(), "an NRI plugin manager needs a plugin; call add");
      return new NriPluginManager(this);
    }
  }
}
