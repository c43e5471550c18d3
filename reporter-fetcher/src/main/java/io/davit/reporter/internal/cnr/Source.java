package io.davit.reporter.internal.cnr;

import java.util.List;

/**
 * Where a field's values come from: one plugin, or the plugins whose fields a converter was given.
 *
 * @param converted the converted kind; empty if the plugin reported the field itself
 */
public record Source(List<String> plugins, String converted) {
  public static Source of(String plugin) {
    return new Source(List.of(plugin), "");
  }

  /** One field as one source reports it. Its values are published or set aside together. */
  public record Field(Source source, CnrField field) {
    public List<RejectedField> setAside(RejectedField.Reason reason, String why) {
      return source.setAside(field.toString(), reason, field + " is set aside: " + why);
    }
  }

  public List<RejectedField> setAside(
      String fieldTag, RejectedField.Reason reason, String message) {
    String text = converted.isEmpty() ? message : "converted from " + converted + ", " + message;
    return plugins.stream()
        .map(plugin -> new RejectedField(plugin, fieldTag, reason, text))
        .toList();
  }
}
