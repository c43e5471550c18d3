/** Not API. */
@NullMarked
package io.davit.resource.internal.topology;

import org.jspecify.annotations.NullMarked;
