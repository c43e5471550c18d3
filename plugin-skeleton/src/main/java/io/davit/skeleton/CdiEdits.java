package io.davit.skeleton;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.collect.ImmutableList;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;

/**
 * What a container runtime changes in a container that gets a CDI device. Immutable; each {@code
 * with} method returns a copy, or throws {@link IllegalArgumentException} for a value that would
 * make the runtime reject the whole file.
 *
 * <pre>{@code
 * CdiEdits.none().withNode(Path.of("/dev/fuse")).withEnv("FUSE", "1")
 * }</pre>
 */
public final class CdiEdits {
  /** When the runtime runs a hook; the OCI runtime specification describes each stage. */
  public enum HookStage {
    CREATE_RUNTIME("createRuntime"),
    CREATE_CONTAINER("createContainer"),
    START_CONTAINER("startContainer"),
    POSTSTART("poststart"),
    POSTSTOP("poststop");

    private final String wireName;

    HookStage(String wireName) {
      this.wireName = wireName;
    }
  }

  /** One value of a field of {@code containerEdits}, and the version that introduced it. */
  private record Edit(String field, Object value, CdiVersion since) {}

  private static final CdiEdits NONE = new CdiEdits(ImmutableList.of());
  private static final Pattern PERMISSIONS = Pattern.compile("[rwm]{1,3}");
  private static final Pattern INTERFACE = Pattern.compile("[!-~&&[^/:]]{1,15}");
  private static final String ENV = "env";
  private static final String INTEL_RDT = "intelRdt";
  private static final String NET_DEVICES = "netDevices";

  private final ImmutableList<Edit> edits;

  private CdiEdits(ImmutableList<Edit> edits) {
    this.edits = edits;
  }

  /** No changes: the value to build on. */
  public static CdiEdits none() {
    return NONE;
  }

  /** Sets an environment variable. A later value for the same name wins. */
  public CdiEdits withEnv(String name, String value) {
    checkArgument(
        !name.isEmpty() && name.indexOf('=') < 0,
        "environment variable name \"%s\" must not be empty or contain '='",
        name);
    String entry = name + "=" + value;
    checkArgument(entry.indexOf(0) < 0, "environment variable %s must not contain NUL", name);
    List<Edit> others = new ArrayList<>(edits);
    others.removeIf(edit -> edit.field.equals(ENV) && edit.value.toString().startsWith(name + "="));
    return new CdiEdits(ImmutableList.copyOf(others)).with(ENV, entry, CdiVersion.V0_3);
  }

  /** Passes a device node through at its own path, for reading and writing. */
  public CdiEdits withNode(Path path) {
    return withNode(path, path, "rw");
  }

  /**
   * Passes a device node through.
   *
   * @param permissions one or more of {@code r} (read), {@code w} (write) and {@code m} (mknod)
   */
  public CdiEdits withNode(Path hostPath, Path containerPath, String permissions) {
    checkArgument(
        PERMISSIONS.matcher(permissions).matches(),
        "device permissions \"%s\" must be one or more of r, w and m",
        permissions);
    Map<String, Object> node = new LinkedHashMap<>();
    node.put("path", absolute(containerPath));
    node.put("permissions", permissions);
    if (hostPath.equals(containerPath)) {
      return with("deviceNodes", node, CdiVersion.V0_3);
    }
    node.put("hostPath", absolute(hostPath));
    return with("deviceNodes", node, CdiVersion.V0_5);
  }

  /** Bind-mounts a host file or directory read-only, without the mounts beneath it. */
  public CdiEdits withMount(Path hostPath, Path containerPath) {
    return withBind(hostPath, containerPath, "ro");
  }

  /** As {@link #withMount(Path, Path)}, but the container may write. */
  public CdiEdits withWritableMount(Path hostPath, Path containerPath) {
    return withBind(hostPath, containerPath, "rw");
  }

  private CdiEdits withBind(Path hostPath, Path containerPath, String access) {
    List<String> options = List.of(access, "nosuid", "nodev", "bind");
    return with("mounts", mount(absolute(hostPath), containerPath, options), CdiVersion.V0_3);
  }

  /** Adds any mount, as {@code mount -t type -o options source containerPath} would. */
  public CdiEdits withMount(String source, Path containerPath, String type, List<String> options) {
    checkArgument(
        !source.isBlank() && !type.isBlank(),
        "the mount at %s needs a source and a type",
        containerPath);
    Map<String, Object> mount = mount(source, containerPath, options);
    mount.put("type", type);
    return with("mounts", mount, CdiVersion.V0_4);
  }

  /** Has the runtime run a program. The arguments exclude the program's own name. */
  public CdiEdits withHook(HookStage stage, Path program, String... arguments) {
    Map<String, Object> hook = new LinkedHashMap<>();
    hook.put("hookName", stage.wireName);
    hook.put("path", absolute(program));
    hook.put(
        "args", ImmutableList.builder().add(program.toString()).add((Object[]) arguments).build());
    return with("hooks", hook, CdiVersion.V0_3);
  }

  /** Adds a supplementary group to the container's process. */
  public CdiEdits withAdditionalGid(long gid) {
    checkArgument(gid > 0 && gid <= 0xFFFF_FFFFL, "group ID %s must be from 1 to 4294967295", gid);
    return with("additionalGids", gid, CdiVersion.V0_7);
  }

  /** Puts the container in an existing Intel RDT class of service. A later class wins. */
  public CdiEdits withIntelRdtClass(String closId) {
    checkArgument(
        closId.matches("(?!\\.\\.?$)[^/\\n\\x00]{1,255}"),
        "Intel RDT class \"%s\" must be the name of a directory",
        closId);
    return with(INTEL_RDT, Map.of("closID", closId), CdiVersion.V0_7);
  }

  /** Moves a network interface of the host into the container, under the given name. */
  public CdiEdits withNetDevice(String hostInterface, String containerInterface) {
    Map<String, Object> device = new LinkedHashMap<>();
    device.put("hostInterfaceName", unusedInterface("hostInterfaceName", hostInterface));
    device.put("name", unusedInterface("name", containerInterface));
    return with(NET_DEVICES, device, CdiVersion.V1_1);
  }

  /** Whether nothing is changed. */
  public boolean isEmpty() {
    return edits.isEmpty();
  }

  /** The environment variables that it sets, in order. */
  public Map<String, String> env() {
    Map<String, String> env = new LinkedHashMap<>();
    for (Edit edit : edits) {
      if (edit.field.equals(ENV)) {
        String[] parts = edit.value.toString().split("=", 2);
        env.put(parts[0], parts[1]);
      }
    }
    return env;
  }

  /** What its device nodes and mounts show of the host, by their paths in the container. */
  public Map<String, String> paths() {
    Map<String, String> paths = new LinkedHashMap<>();
    for (Edit edit : edits) {
      if (edit.value instanceof Map<?, ?> fields && !edit.field.equals("hooks")) {
        Object path = fields.get(edit.field.equals("mounts") ? "containerPath" : "path");
        if (path != null) {
          paths.put(path.toString(), Objects.toString(fields.get("hostPath"), path.toString()));
        }
      }
    }
    return paths;
  }

  CdiVersion version() {
    return edits.stream().map(Edit::since).reduce(CdiVersion.V0_3, CdiVersion::max);
  }

  /** The {@code containerEdits} object, as maps, lists, strings and longs. */
  Map<String, Object> toTree() {
    Map<String, List<Object>> fields = new LinkedHashMap<>();
    for (Edit edit : edits) {
      fields.computeIfAbsent(edit.field, _ -> new ArrayList<>()).add(edit.value);
    }
    Map<String, Object> tree = new LinkedHashMap<>();
    fields.forEach((field, values) ->
        tree.put(field, field.equals(INTEL_RDT) ? values.get(values.size() - 1) : values));
    return tree;
  }

  private CdiEdits with(String field, Object value, CdiVersion since) {
    return new CdiEdits(
        ImmutableList.<Edit>builder().addAll(edits).add(new Edit(field, value, since)).build());
  }

  private String unusedInterface(String key, String name) {
    checkArgument(
        INTERFACE.matcher(name).matches(),
        "interface name \"%s\" must be 1 to 15 characters, without '/', ':' or spaces",
        name);
    for (Edit edit : edits) {
      checkArgument(
          !edit.field.equals(NET_DEVICES) || !name.equals(((Map<?, ?>) edit.value).get(key)),
          "interface name \"%s\" is used twice",
          name);
    }
    return name;
  }

  private static Map<String, Object> mount(String source, Path target, List<String> options) {
    Map<String, Object> mount = new LinkedHashMap<>();
    mount.put("hostPath", source);
    mount.put("containerPath", absolute(target));
    mount.put("options", List.copyOf(options));
    return mount;
  }

  private static String absolute(Path path) {
    checkArgument(path.isAbsolute(), "path \"%s\" must be absolute", path);
    return path.toString();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof CdiEdits that && edits.equals(that.edits);
  }

  @Override
  public int hashCode() {
    return edits.hashCode();
  }
}
