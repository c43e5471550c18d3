/**
 * Hosts QRM plugins, and applies what they allocate to this node's containers. Begin with {@link
 * io.davit.resource.ResourceManager}.
 */
@NullMarked
package io.davit.resource;

import org.jspecify.annotations.NullMarked;
