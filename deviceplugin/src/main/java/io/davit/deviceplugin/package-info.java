/**
 * Kubelet device plugins. Begin with {@link io.davit.deviceplugin.DevicePlugin}, which you
 * implement, and {@link io.davit.deviceplugin.DevicePluginManager}, which runs it.
 */
@NullMarked
package io.davit.deviceplugin;

import org.jspecify.annotations.NullMarked;
