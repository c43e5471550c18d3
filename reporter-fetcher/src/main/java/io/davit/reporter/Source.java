package io.davit.reporter;

import java.util.List;

/**
 * Where a field's values come from: one plugin, or the plugins whose fields a converter was given.
 *
 * @param converted the converted kind; empty if the plugin reported the field itself
 */
record Source(List<String> plugins, String converted) {
  static Source of(String plugin) {
    return new Source(List.of(plugin), "");
  }

  /** One field as one source reports it. Its values are published or set aside together. */
  record Field(Source source, CnrField field) {
    List<SetAside> setAside(SetAside.Reason reason, String why) {
      return source.setAside(field.toString(), reason, field + " is set aside: " + why);
    }
  }

  List<SetAside> setAside(String fieldTag, SetAside.Reason reason, String message) {
    String text = converted.isEmpty() ? message : "converted from " + converted + ", " + message;
    return plugins.stream().map(plugin -> new SetAside(plugin, fieldTag, reason, text)).toList();
  }
}
