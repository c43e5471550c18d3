/**
 * Kubelet device plugins. Begin with {@link io.davit.deviceplugin.DevicePlugin}, which you
 * implement, and {@link io.davit.deviceplugin.DevicePluginManager}, which runs it. For plain device
 * nodes, {@link io.davit.deviceplugin.HostDevices} is ready-made.
 */
@NullMarked
package io.davit.deviceplugin;

import org.jspecify.annotations.NullMarked;
