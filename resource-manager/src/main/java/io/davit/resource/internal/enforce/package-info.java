/** Not API. */
@NullMarked
package io.davit.resource.internal.enforce;

import org.jspecify.annotations.NullMarked;
