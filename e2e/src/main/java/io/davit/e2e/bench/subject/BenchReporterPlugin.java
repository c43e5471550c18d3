package io.davit.e2e.bench.subject;

import com.google.common.base.Strings;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.NodeResource.Property;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Reports node properties, of which the first counts the changes. Argument: DIR. The command {@code
 * change KIB [POSITION]} makes the next report about that large. Given a position, it changes that
 * property in place of the first, and leaves its length as it is.
 */
public final class BenchReporterPlugin implements ReporterPlugin {
  // A property takes about 128 bytes of JSON.
  public static final int PROPERTIES_PER_KIB = 8;

  private final List<Property> properties = new ArrayList<>();
  private int count;
  private int changes;
  private Runnable changed = () -> {};

  public static void main(String[] args) throws Exception {
    BenchReporterPlugin plugin = new BenchReporterPlugin();
    plugin.change(1, 0);
    Lines.run(
        PluginRegistrationWrapper.builder(plugin).pluginDir(Path.of(args[0])).build(),
        words ->
            plugin.change(
                Integer.parseInt(words[1]), words.length > 2 ? Integer.parseInt(words[2]) : 0));
  }

  @Override
  public String name() {
    return "bench-reporter";
  }

  @Override
  public synchronized void start(PluginContext context) {
    changed = context::changed;
  }

  @Override
  public synchronized List<ReportContent> report() {
    return List.of(Reports.nodeResourceProperties(properties.subList(0, count)));
  }

  private synchronized void change(int kib, int position) {
    count = kib * PROPERTIES_PER_KIB;
    for (int i = properties.size(); i < count; i++) {
      properties.add(property(i, i));
    }
    properties.set(
        position,
        position == 0
            ? Property.ofValues(name() + ".changes", Integer.toString(changes))
            : property(position, count + changes));
    changes++;
    changed.run();
  }

  private Property property(int position, int value) {
    return Property.ofValues(
        name() + "." + padded(position, 6), padded(value, 32), padded(position + 1, 32));
  }

  private static String padded(int number, int digits) {
    return Strings.padStart(Integer.toString(number), digits, '0');
  }
}
