/**
 * Plugins of the Node Resource Interface (NRI), which change containers as their runtime creates
 * them. Implement {@link io.davit.nri.NriPlugin}, and give it to an {@link
 * io.davit.nri.NriPluginManager}.
 */
@NullMarked
package io.davit.nri;

import org.jspecify.annotations.NullMarked;
