/** Not API. */
@NullMarked
package io.davit.skeleton.internal.route;

import org.jspecify.annotations.NullMarked;
