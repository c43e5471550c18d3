import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.util.List;
import java.util.Map;

/** Labels this node's CustomNodeResource with its architecture. */
final class App implements ReporterPlugin {
  static PluginRegistrationWrapper.Builder builder() {
    return PluginRegistrationWrapper.builder(new App());
  }

  @Override
  public String name() {
    return "architecture";
  }

  @Override
  public List<ReportContent> report() {
    String architecture = System.getProperty("os.arch");
    return List.of(Reports.nodeResourceLabels(Map.of("example.com/arch", architecture)));
  }
}