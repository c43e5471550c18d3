/**
 * Plugins for a Katalyst or Davit agent. Implement {@link io.davit.skeleton.EvictionPlugin}, {@link
 * io.davit.skeleton.ReporterPlugin} or {@link io.davit.skeleton.QrmPlugin}, and run it with {@link
 * io.davit.skeleton.PluginRegistrationWrapper}. CDI files and the kubelet's pod-resources API,
 * which device plugins and DRA drivers share, are here too.
 */
@NullMarked
package io.davit.skeleton;

import org.jspecify.annotations.NullMarked;
