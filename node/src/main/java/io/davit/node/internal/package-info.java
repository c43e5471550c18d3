/** Not API: the readers of sysfs, procfs and cgroups. */
@NullMarked
package io.davit.node.internal;

import org.jspecify.annotations.NullMarked;
