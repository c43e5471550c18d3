package io.davit.dra;

import static com.google.common.base.Preconditions.checkArgument;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.common.net.InetAddresses;
import com.google.common.primitives.Ints;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.dra.internal.claim.DeviceReport;
import java.net.InetAddress;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * What a driver reports about an allocated device, in the claim's {@code status.devices}.
 * Immutable; each {@code with} method returns a copy, or throws {@link IllegalArgumentException}
 * naming the rule that the API server would refuse it for.
 */
public final class DeviceStatus {
  private static final int MAX_CONDITIONS = 8;
  private static final int MAX_DATA_BYTES = 10 * 1024;
  private static final int MAX_INTERFACE_BYTES = 256;
  private static final int MAX_HARDWARE_ADDRESS_BYTES = 128;
  private static final int MAX_IPS = 16;
  // The limit is 32 KiB, and a character takes at most three bytes.
  private static final int MAX_MESSAGE = 10_000;
  private static final Pattern REASON = Pattern.compile("[A-Za-z]([\\w,:]{0,1022}\\w)?");
  private static final DeviceStatus NONE =
      new DeviceStatus(new DeviceReport(JsonNodeFactory.instance.objectNode(), null));

  final DeviceReport report;

  private DeviceStatus(DeviceReport report) {
    this.report = report;
  }

  /** Nothing to report: the value to build on. */
  public static DeviceStatus none() {
    return NONE;
  }

  /**
   * Sets one of at most 8 conditions. The library keeps the time of its last transition.
   *
   * @param reason one word, such as {@code LinkUp}
   * @param message for people; it may be empty, and is cut to 10,000 characters
   */
  public DeviceStatus withCondition(String type, boolean holds, String reason, String message) {
    Names.checkQualifiedName("condition type", type);
    checkArgument(
        REASON.matcher(reason).matches(),
        "reason %s of condition %s must be a word of at most 1,024 characters, as in LinkUp",
        Errors.quote(reason),
        type);
    String text = Ascii.truncate(message, MAX_MESSAGE, "...");
    return edit(status -> {
      var conditions = status.withArrayProperty("conditions");
      conditions.removeIf(old -> old.path("type").asString().equals(type));
      conditions.add(DeviceReport.condition(type, holds, reason, text));
      checkArgument(
          conditions.size() <= MAX_CONDITIONS,
          "a device's status has at most %s conditions",
          MAX_CONDITIONS);
    });
  }

  /** Sets data of the driver's own: text, numbers, lists and maps, of at most 10 KiB as JSON. */
  public DeviceStatus withData(Map<String, ?> data) {
    checkBytes("data", JsonMapper.shared().writeValueAsString(data), MAX_DATA_BYTES);
    return edit(status -> status.set("data", JsonMapper.shared().valueToTree(data)));
  }

  /**
   * Describes the network interface that the pod gets.
   *
   * @param interfaceName at most 256 bytes; may be empty
   * @param hardwareAddress at most 128 bytes; may be empty
   * @param ips at most 16, each with its prefix length, as in {@code 192.0.2.5/24}
   */
  public DeviceStatus withNetwork(String interfaceName, String hardwareAddress, String... ips) {
    checkBytes("interface name", interfaceName, MAX_INTERFACE_BYTES);
    checkBytes("hardware address", hardwareAddress, MAX_HARDWARE_ADDRESS_BYTES);
    List<String> addresses = Stream.of(ips).map(DeviceStatus::canonical).distinct().toList();
    checkArgument(addresses.size() <= MAX_IPS, "a device's status has at most %s IPs", MAX_IPS);
    return edit(status -> {
      ObjectNode network = status.putObject("networkData");
      network.put("interfaceName", interfaceName).put("hardwareAddress", hardwareAddress);
      network.removeIf(text -> text.asString().isEmpty());
      addresses.forEach(address -> network.withArrayProperty("ips").add(address));
    });
  }

  /**
   * Gives the device's {@linkplain Preparation#withMetadataFiles metadata file} the attributes of
   * this description, in place of those that the driver lists. They do not go into the claim.
   */
  public DeviceStatus withAttributesOf(DraDevice description) {
    return new DeviceStatus(new DeviceReport(report.status(), description.spec.attributesJson()));
  }

  private DeviceStatus edit(Consumer<ObjectNode> change) {
    ObjectNode status = report.status().deepCopy();
    change.accept(status);
    return new DeviceStatus(new DeviceReport(status, report.attributes()));
  }

  /** The API server takes only one spelling of an address. */
  private static String canonical(String ip) {
    String[] parts = ip.strip().split("/", 2);
    Integer prefix = parts.length == 2 ? Ints.tryParse(parts[1]) : null;
    if (prefix != null && !parts[0].contains("%") && InetAddresses.isInetAddress(parts[0])) {
      InetAddress address = InetAddresses.forString(parts[0]);
      if (prefix >= 0 && prefix <= 8 * address.getAddress().length) {
        return InetAddresses.toAddrString(address) + "/" + prefix;
      }
    }
    throw new IllegalArgumentException(
        "IP " + Errors.quote(ip) + " must be an address and a prefix length, as in 192.0.2.5/24");
  }

  private static void checkBytes(String what, String text, int limit) {
    int bytes = text.getBytes(UTF_8).length;
    checkArgument(
        bytes <= limit, "the %s of a status has %s bytes; the limit is %s", what, bytes, limit);
  }
}
