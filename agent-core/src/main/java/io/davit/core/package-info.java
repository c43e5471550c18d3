/**
 * What plugins and agents share. Begin with {@link io.davit.core.Component}, the lifecycle of
 * everything that runs, and {@link io.davit.core.NodeAgent}, which runs several as one.
 */
@NullMarked
package io.davit.core;

import org.jspecify.annotations.NullMarked;
