package io.davit.reporter;

import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReportField;
import java.util.List;

/** Turns the fields reported for one kind into fields of the CustomNodeResource. */
@FunctionalInterface
public interface ReportConverter {
  /**
   * Converts what all plugins report for the kind. It is called on a library thread when those
   * fields change, and has two seconds, during which publishing waits. The result is not converted
   * again, and is dropped if it has no kind.
   *
   * <p>After a throw or a timeout it is called for each plugin's fields alone, and then for those
   * together that passed. The plugins that did not are named in the manager's status, and tried
   * again within two minutes. Calls overlap only with one that has run out of time.
   *
   * @param fields sorted by plugin name, and within a plugin in the order reported
   */
  ReportContent convert(List<ReportField> fields) throws Exception;
}
