"""The refocusing filter, the policies that steer it, and the `Refocuser` that runs both."""
