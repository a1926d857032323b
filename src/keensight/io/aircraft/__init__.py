"""What aircraft say of their cameras, in photos, videos and gimbal messages."""
